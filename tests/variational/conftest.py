import warnings

import numpy as np
import pytest
from sklearn.datasets import load_diabetes

from pymc_zoo.datasets import simulate
from pymc_zoo.variational import ApproximationWarning, LassoProblem, approximate


@pytest.fixture(scope="session")
def make_problem():
    def make(n, p, sigma2=(2.0, 3.0), lambda2=(1.0, 1.78), active=2, seed=0):
        data = simulate(n, p, 1, min(active, p), random_seed=seed)
        y = data.Y[:, 0]
        return LassoProblem(data.X, y - y.mean(), n - 1, sigma2, lambda2)

    return make


@pytest.fixture(scope="session")
def diabetes():
    X, y = load_diabetes(return_X_y=True)
    return LassoProblem(X, y - y.mean(), 441, (0, 0), (1, 1.78))


@pytest.fixture(scope="session")
def fit():
    def run(problem, method, **options):
        rng = np.random.default_rng(0)
        with warnings.catch_warnings(action="ignore", category=ApproximationWarning):
            return approximate(problem, method, rng=rng, **{"progressbar": False, **options})

    return run
