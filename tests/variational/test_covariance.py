import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pymc_zoo.variational.covariance import factorize


@settings(derandomize=True, deadline=None, max_examples=40)
@given(n=st.integers(2, 8), p=st.integers(1, 8), seed=st.integers(0, 100))
def test_both_factorisations_match_the_dense_inverse(make_problem, n, p, seed):
    problem, rng = make_problem(n, p, seed=seed), np.random.default_rng(seed)
    data, penalty, shift = problem.data, np.exp(rng.normal(0, 2, p)), rng.normal(size=p)
    V = np.linalg.inv(problem.X.T @ problem.X + np.diag(penalty))
    covariance = factorize(data, penalty)

    np.testing.assert_allclose(covariance.variances, V.diagonal())
    assert covariance.log_determinant == pytest.approx(np.linalg.slogdet(V)[1])
    assert covariance.penalty_trace == pytest.approx(penalty @ V.diagonal())
    mean, residual = covariance.solve(data.response, shift)
    np.testing.assert_allclose(mean, V @ (problem.X.T @ problem.y + shift), atol=1e-9)
    np.testing.assert_allclose(residual, data.response - data.design @ mean, atol=1e-9)
    root, _ = covariance.deviations(np.eye(covariance.noise_size))
    np.testing.assert_allclose(root.T @ root, V, atol=1e-9)
