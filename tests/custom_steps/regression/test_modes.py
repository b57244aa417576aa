"""Posteriors with a mode that fits the signals and another that takes them for noise."""

import numpy as np
import pytest

import pymc_zoo as pmz
from pymc_zoo.custom_steps.regression.bridge import Bridge
from pymc_zoo.kernels.regression.state import Moves
from pymc_zoo.kernels.regression.sweep import empty_draws, run_chain
from tests.agreement import largest_z
from tests.joint_regression import Joint

MOVES = Moves(coefficients=True, covariance=True, covariance_scale=True, blocked=True, rows=1)
START, END = np.array([[0.5, 0.3], [0.3, 1.0]]), np.array([[6.0, -2.0], [-2.0, 3.0]])


class UnweighedBridge(Bridge):
    def _log_likelihood(self, state):
        return 0.5 * super()._log_likelihood(state)


@pytest.mark.parametrize(("kind", "exact"), [(Bridge, True), (UnweighedBridge, False)])
def test_tempering_keeps_the_joint_law(kind, exact):
    bridge = kind(START, END, rows=48, rungs=5)
    bridge.log_weights = np.array([0.0, 3.0, 2.0, 3.5, -1.0])
    assert (Joint(4, 5).drift(MOVES, chain=bridge.run_chain) < 1) == exact


@pytest.mark.parametrize("direction", [1, -1])
def test_a_walk_weighs_without_bias(direction):
    """Both ends are the posterior, so from posterior draws the weights have mean 1."""
    rng, joint, weights = np.random.default_rng(1), Joint(60, 3), []
    data = joint.design(rng)
    state = joint.draw_prior(rng, data.df, 0.5)
    joint.draw_responses(rng, data, state)
    Sigma = state.factor @ state.factor.T
    bridge = Bridge(Sigma * [[0.7, 0.5], [0.5, 1]], 2 * Sigma, rows=30, rungs=12)
    for _ in range(1000):
        run_chain(rng, data, state, MOVES, 10, empty_draws(state, 1))
        weights.append(np.exp(bridge.walk(rng, data, state, MOVES, direction)[::direction][-1]))
    error = np.std(weights) / np.sqrt(len(weights))
    assert error < 0.05
    assert largest_z(np.mean(weights) - 1, error) < 1


def log_noise(design, seed, **options):
    truth = pmz.datasets.simulate(*design, random_seed=seed)
    model = pmz.models.mbsp(truth.X, truth.Y, tau="paper")
    fit = pmz.fit(model, var_names=["Sigma"], random_seed=1, progressbar=False, **options)
    return np.linalg.slogdet(fit.posterior["Sigma"].values)[1] / design[2]


@pytest.mark.parametrize("seed", [2055, 2121])
def test_every_chain_leaves_a_minor_mode(seed):
    # The plain sweep stays near 4 for thousands of sweeps; the signals' mode is near 1.
    assert (np.median(log_noise((60, 100, 6, 40), seed, draws=20, sweeps=5), axis=1) < 2.7).all()


def test_a_chain_crosses_between_modes_of_like_mass():
    fits_signals = log_noise((60, 100, 6, 40), 2106, draws=200, chains=1) < 2.7
    assert np.diff(fits_signals).sum() >= 4
