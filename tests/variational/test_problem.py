import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pymc_zoo.variational import METHODS, LassoProblem

X, y = np.array([[1.0], [2.0], [-1.0]]), np.array([0.9, 2.3, -1.2])


@settings(derandomize=True, deadline=None, max_examples=25)
@given(n=st.integers(2, 8), p=st.integers(1, 8), seed=st.integers(0, 100))
def test_rotation_keeps_the_residual_sum_of_squares(make_problem, n, p, seed):
    problem = make_problem(n, p, seed=seed)
    data, beta = problem.data, np.random.default_rng(seed).normal(size=p)
    assert len(data.response) == min(n - 1, p)
    rotated = np.sum((data.response - data.design @ beta) ** 2) + data.unexplained
    assert rotated == pytest.approx(np.sum((problem.y - problem.X @ beta) ** 2))


@pytest.mark.parametrize("method", METHODS)
def test_compressing_the_rows_changes_nothing(make_problem, fit, method):
    full = make_problem(30, 4)
    triangle = np.linalg.qr(np.column_stack([full.X, full.y]), mode="r")
    small = LassoProblem(triangle[:, :-1], triangle[:, -1], full.rows, full.sigma2, full.lambda2)
    assert fit(small, method).elbo == pytest.approx(fit(full, method).elbo, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, y[:2], 3, 1.0, 1.0), "shapes"),
        ((X * np.nan, y, 3, 1.0, 1.0), "finite"),
        ((X * 0, y, 3, 1.0, 1.0), "zeros"),
        ((X, y, 0, 1.0, 1.0), "rows"),
        ((X, y, 3, 0.0, 1.0), "sigma2"),
        ((X, y, 3, 1.0, (1, -1)), "lambda2"),
        ((X, y, 3, 1.0, (1, 0)), "improper"),
        ((X, 2 * X[:, 0], 3, (0, 0), (1, 1)), "improper"),
        ((X, 0 * y, 3, (0, 0), 1.0), "improper"),
        ((np.eye(3), y, 3, (0, 0), (0, 1)), "improper"),
    ],
)
def test_bad_problems_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        LassoProblem(*arguments)
