import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pymc_zoo.variational.ascent import StoppingRule
from pymc_zoo.variational.mean_field import fit_mean_field

STOP = StoppingRule(1e-12, 1000)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    n=st.integers(3, 30),
    p=st.integers(1, 40),
    sigma2=st.sampled_from([(0, 0), (2, 3), 0.5]),
    lambda2=st.sampled_from([(1, 1.78), (0.1, 0.1), 4.0]),
    seed=st.integers(0, 100),
)
def test_the_elbo_never_falls(make_problem, fit, n, p, sigma2, lambda2, seed):
    result = fit(make_problem(n, p, sigma2, lambda2, seed=seed), "mean-field")
    history = result.details["elbo_history"].values
    assert (np.diff(history) >= -1e-13 * np.abs(history[:-1])).all()
    assert history[-1] == result.elbo


@pytest.mark.parametrize(("n", "p"), [(20, 3), (5, 8)])
def test_the_elbo_equals_a_monte_carlo_estimate(make_problem, n, p):
    problem, rng, size = make_problem(n, p), np.random.default_rng(0), 100_000
    X, y, (a, b), (r, s) = problem.X, problem.y, problem.sigma2, problem.lambda2
    q, _ = fit_mean_field(problem, STOP, lambda: None)
    V, shape = np.linalg.inv(X.T @ X + np.diag(q.gamma)), q.lambda2.mean
    factors = [
        stats.multivariate_normal(q.mean, V / q.precision.mean),
        stats.invgamma(q.precision.shape, scale=q.precision.rate),
        stats.gamma(q.lambda2.shape, scale=1 / q.lambda2.rate),
    ]
    beta, sigma2, lambda2 = draws = [factor.rvs(size, random_state=rng) for factor in factors]
    q_gamma = stats.invgauss(q.gamma / shape, scale=shape)
    gamma = q_gamma.rvs((size, p), random_state=rng)

    log_q = sum(factor.logpdf(draw) for factor, draw in zip(factors, draws, strict=True))
    log_ratio = (
        -problem.rows / 2 * np.log(2 * np.pi * sigma2)
        - np.sum((y - beta @ X.T) ** 2, axis=1) / (2 * sigma2)
        + stats.norm.logpdf(beta, scale=np.sqrt(sigma2[:, None] / gamma)).sum(axis=1)
        + stats.invgamma.logpdf(gamma, 1, scale=lambda2[:, None] / 2).sum(axis=1)
        + stats.invgamma.logpdf(sigma2, a, scale=b)
        + stats.gamma.logpdf(lambda2, r, scale=1 / s)
        - q_gamma.logpdf(gamma).sum(axis=1)
        - log_q
    )
    assert q.elbo == pytest.approx(log_ratio.mean(), abs=4.5 * stats.sem(log_ratio))


@pytest.mark.parametrize(("n", "p"), [(20, 3), (10, 25)])
def test_the_fit_is_a_fixed_point_of_plain_coordinate_ascent(make_problem, n, p):
    problem = make_problem(n, p)
    X, y, (a, b), (r, s) = problem.X, problem.y, problem.sigma2, problem.lambda2
    q, _ = fit_mean_field(problem, STOP, lambda: None)
    precision, lambda2 = q.precision.mean, q.lambda2.mean
    D = np.linalg.inv(X.T @ X + np.diag(q.gamma)) / precision
    squares = q.mean**2 + D.diagonal()
    misfit = np.sum((y - X @ q.mean) ** 2) + np.trace(X @ D @ X.T) + q.gamma @ squares

    np.testing.assert_allclose(q.gamma, np.sqrt(lambda2 / (precision * squares)), rtol=1e-4)
    assert precision == pytest.approx((a + (problem.rows + p) / 2) / (b + misfit / 2))
    assert lambda2 == pytest.approx((r + p) / (s + np.sum(1 / q.gamma + 1 / lambda2) / 2))
