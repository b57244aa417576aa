"""The two node solvers against the objectives g and f, written out densely in beta."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from pymc_zoo.variational.ascent import StoppingRule
from pymc_zoo.variational.bound import BoundSolver
from pymc_zoo.variational.exact import ExactSolver

STOP = StoppingRule(1e-9, 1000)


def objective(problem, sigma2, lambda2, mu, D, l1_norm):
    X, t = problem.X, np.sqrt(lambda2 / sigma2)
    return (
        -np.linalg.slogdet(2 * np.pi * np.e * D)[1] / 2
        + (np.sum((problem.y - X @ mu) ** 2) + np.trace(X @ D @ X.T)) / (2 * sigma2)
        + t * l1_norm
        + problem.rows / 2 * np.log(2 * np.pi * sigma2)
        - len(mu) * np.log(t / 2)
    )


def g(problem, sigma2, lambda2, mu, D):
    sd = np.sqrt(D.diagonal())
    z = mu / sd
    l1_norm = np.sum(mu * (2 * stats.norm.cdf(z) - 1) + 2 * sd * stats.norm.pdf(z))
    return objective(problem, sigma2, lambda2, mu, D, l1_norm)


def f(problem, sigma2, lambda2, mu, D):
    root_trace = np.sqrt(np.linalg.eigvalsh(D)).sum()
    l1_norm = np.abs(mu).sum() + np.sqrt(2 * len(mu) / np.pi) * root_trace
    return objective(problem, sigma2, lambda2, mu, D, l1_norm)


def dense(node):
    covariance = node.covariance()
    root, _ = covariance.deviations(np.eye(covariance.noise_size))
    return node.mean / np.sqrt(node.precision), root.T @ root / node.precision


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    n=st.integers(3, 15),
    p=st.integers(1, 15),
    log_sigma2=st.floats(-4, 4),
    log_lambda2=st.floats(-4, 4),
    seed=st.integers(0, 100),
)
def test_min_g_is_below_g_is_below_f(make_problem, n, p, log_sigma2, log_lambda2, seed):
    problem = make_problem(n, p, seed=seed)
    sigma2, lambda2 = np.exp([log_sigma2, log_lambda2])
    exact = ExactSolver(problem, STOP)(1 / sigma2, lambda2)
    bound = BoundSolver(problem)(1 / sigma2, lambda2)
    for node in (exact, bound):
        assert -node.elbo == pytest.approx(g(problem, sigma2, lambda2, *dense(node)), abs=1e-6)
    mu, D = dense(bound)
    least_f = f(problem, sigma2, lambda2, mu, D)
    assert -exact.elbo - 1e-6 <= -bound.elbo <= least_f + 1e-6

    rng = np.random.default_rng(seed)
    for _ in range(5):
        nudge, stretch = 1e-2 * rng.normal(size=p), np.eye(p) + 1e-2 * rng.normal(size=(p, p))
        assert f(problem, sigma2, lambda2, mu + nudge, D) > least_f
        assert f(problem, sigma2, lambda2, mu, stretch @ D @ stretch.T) > least_f - 1e-9


@pytest.mark.parametrize(("n", "p"), [(12, 3), (3, 4)])
def test_the_exact_solver_matches_a_general_optimiser(make_problem, n, p):
    problem = make_problem(n, p)

    def loss(parameters):
        root = np.zeros((p, p))
        root[np.tril_indices(p)] = parameters[p:]
        return g(problem, 0.7, 2.0, parameters[:p], root @ root.T)

    best = optimize.minimize(loss, np.r_[np.zeros(p), np.eye(p)[np.tril_indices(p)]])
    node = ExactSolver(problem, STOP)(1 / 0.7, 2.0)
    assert -node.elbo == pytest.approx(best.fun, abs=1e-6)
    np.testing.assert_allclose(dense(node)[0], best.x[:p], atol=1e-3)


@pytest.mark.parametrize(("n", "p"), [(12, 3), (4, 6)])
@pytest.mark.parametrize("solver", [BoundSolver, lambda problem: ExactSolver(problem, STOP)])
def test_log_ratios_match_the_densities(make_problem, solver, n, p):
    problem, sigma2, lambda2 = make_problem(n, p), 0.7, 2.0
    node = solver(problem)(1 / sigma2, lambda2)
    noise = np.random.default_rng(0).normal(size=(5, node.covariance().noise_size))
    beta, log_ratio = node.draw(problem, noise)
    expected = (
        -problem.rows / 2 * np.log(2 * np.pi * sigma2)
        - np.sum((problem.y - beta @ problem.X.T) ** 2, axis=1) / (2 * sigma2)
        + stats.laplace.logpdf(beta, scale=np.sqrt(sigma2 / lambda2)).sum(axis=1)
        - stats.multivariate_normal.logpdf(beta, *dense(node))
    )
    np.testing.assert_allclose(log_ratio, expected)
