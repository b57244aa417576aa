import numpy as np

from pymc_zoo.kernels.regression.imputation import impute
from tests.geweke import drift


def test_imputation_keeps_the_joint_law_of_the_rows():
    rng, n = np.random.default_rng(1), 20_000
    factor = np.array([[1.0, 0, 0], [1.5, 0.7, 0], [-0.5, 0.8, 0.4]])
    mean, weights = rng.normal(size=(n, 3)), rng.uniform(0.2, 5, n)
    Y = mean + rng.normal(size=(n, 3)) @ factor.T / np.sqrt(weights)[:, None]
    gaps = rng.random(Y.shape) < 0.5
    completed = np.where(gaps, np.nan, Y)
    completed[gaps] = impute(rng, completed, mean, factor, weights)
    white = [np.linalg.solve(factor, (y - mean).T * np.sqrt(weights)).T for y in (Y, completed)]
    assert drift(*white) < 1
