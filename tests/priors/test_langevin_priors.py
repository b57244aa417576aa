import numpy as np
import pytest
from scipy import special, stats

from pymc_zoo.priors.langevin import CCPC, JCPD
from tests.geweke import FALSE_ALARM
from tests.langevin_reference import assert_mean, haar, integrate_two_columns, normalizer

GUESS = np.array([[3.0, 1.0], [-1.0, 2.0], [0.5, 0.0]])


def test_mode_is_the_guess():
    M, d, V = JCPD.from_guess(GUESS, nu=3).mode()
    np.testing.assert_allclose(M * d @ V.T, GUESS, atol=1e-10)


def test_update_pools_real_and_imagined_frames():
    frames = haar(np.random.default_rng(0), 3, 2, (9,))
    posterior = JCPD.from_frames(frames[:4]).update(frames[4:])
    assert posterior.nu == 9
    np.testing.assert_allclose(posterior.Psi, frames.mean(axis=0))


@pytest.mark.parametrize("kind", [JCPD, CCPC])
def test_prior_draws_match_quadrature(kind):
    prior = kind.from_guess(GUESS, nu=4)
    draws = prior.sample(600, random_seed=1)
    assert_mean(draws["F"], integrate_two_columns(prior.coefficients, 25)[1])
    assert (draws["X"] * draws["F"]).sum(axis=(1, 2)).mean() > 1


@pytest.mark.parametrize(("n", "nu", "mode"), [(100, 1, 1e6), (3, 0.01, 10), (100, 2, 1e7)])
def test_draws_reach_weak_and_concentrated_priors(n, nu, mode):
    prior, grid = JCPD.from_guess(mode * np.eye(n, 1), nu), np.linspace(-10, 22, 4000)
    d = np.exp(grid)[:, None]
    logs = grid + normalizer(n, nu * prior.Psi[0] * d)[0] - nu * normalizer(n, d)[0]
    drawn = np.log(prior.sample(50, random_seed=2)["d"][:, 0])
    ranks = np.interp(drawn, grid, special.softmax(logs).cumsum())
    assert stats.kstest(ranks, "uniform").pvalue > FALSE_ALARM


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: JCPD(1, np.eye(3, 2)), "spectral norm"),
        (lambda: JCPD(0, np.zeros((3, 2))), "positive"),
        (lambda: JCPD(1, np.zeros((2, 3))), "transposed"),
        (lambda: JCPD.from_frames([np.eye(3, 2)] * 3), "improper"),
        (lambda: JCPD.from_guess(GUESS, 1).update([np.eye(4, 2)]), "prior is for"),
        (lambda: CCPC(GUESS, 1, [0.5, 1.0]), "improper"),
        (lambda: CCPC(GUESS, 1, [0.5]), "must have shape"),
    ],
)
def test_refusals(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()
