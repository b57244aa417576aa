"""Looking, once in warm-up, for a mode that the chain has missed.

With nearly as many signals as rows, one mode fits them and another takes many of them for noise.
No single row can be spared in the first, and none pays for itself in the second, so a chain stays
in the one that it finds first.
"""

from copy import deepcopy

import numpy as np

from pymc_zoo.custom_steps.regression.bridge import Bridge
from pymc_zoo.kernels.jit import Array
from pymc_zoo.kernels.regression.covariance import posterior_root
from pymc_zoo.kernels.regression.state import Data, Moves, State
from pymc_zoo.kernels.regression.sweep import empty_draws, run_chain

_LOG_BOOST, _STAGES = 5.0, 10
_DECISIVE = 6.0  # Log odds beyond which the lesser mode would not move a 99% interval.
_HYSTERESIS = 12.0  # Walks that disagree by more give weights that could strand the chain.
_SHALLOW = 1.0  # The ordinary sweep crosses a valley this deep.


def settle_modes(
    rng: np.random.Generator, data: Data, state: State, moves: Moves, sweeps: int
) -> tuple[State, Bridge | None]:
    """A state in the greater mode, and a bridge if there is a lesser one that matters.

    Each of two scouts makes about `sweeps` sweeps.
    """
    scouts = (each(rng, data, deepcopy(state), moves, sweeps) for each in (_from_dense, _from_null))
    states = [state, *scouts]
    covariances = np.array([_covariances(rng, data, each, moves) for each in states])
    levels = np.linalg.slogdet(covariances)[1] / len(state.factor)
    gaps = abs(levels.mean(axis=1) - levels[0].mean())
    if gaps.max() < max(1.0, 4 * levels.std(axis=1).max()):
        return state, None

    scout, (here, there) = states[gaps.argmax()], covariances[[0, gaps.argmax()]].mean(axis=1)
    for rungs in (100, 400, 1600):
        bridge = Bridge(here, there, data.rows, rungs)
        outward = bridge.walk(rng, data, deepcopy(state), moves, 1)
        back = bridge.walk(rng, data, deepcopy(scout), moves, -1)
        least, most = outward[-1], -back[0]  # Rough bounds on the log odds of the scout's mode.
        if least > _DECISIVE or most < -_DECISIVE:
            break
    log_odds = (least + most) / 2
    greater = scout if log_odds > 0 else state
    log_mass = (outward + back + most) / 2
    span = log_mass[bridge.span]
    valley = min(span[0], span[-1]) - span.min()
    if abs(log_odds) > _DECISIVE or most - least > _HYSTERESIS or valley < _SHALLOW:
        return greater, None

    # Equal time on every rung, and on the posterior as much as on all the rest.
    bridge.log_weights = -log_mass
    bridge.log_weights[[0, -1]] = np.log(rungs / 2) - np.logaddexp(0, log_odds)
    return greater, bridge


def _from_dense(
    rng: np.random.Generator, data: Data, state: State, moves: Moves, sweeps: int
) -> State:
    """Raise the global scale, which lets the signals in together, and restore it by stages."""
    for shift in [_LOG_BOOST, *[-_LOG_BOOST / _STAGES] * _STAGES]:
        state.local["origin"] += shift
        state.local["log_v"] += shift
        state.local["sd"] *= np.exp(shift / 2)
        state.z[:] /= np.exp(shift / 2)
        run_chain(rng, data, state, moves, sweeps // _STAGES, empty_draws(state, 1))
    return state


def _from_null(
    rng: np.random.Generator, data: Data, state: State, moves: Moves, sweeps: int
) -> State:
    """Hold Sigma where all of Y is noise, so that the signals leave together, and let it go."""
    state.factor[:] = posterior_root(data, state.k, data.Y @ data.Y.T) / np.sqrt(data.rows + 1)
    held = moves._replace(covariance=False)
    run_chain(rng, data, state, held, sweeps // _STAGES, empty_draws(state, 1))
    run_chain(rng, data, state, moves, sweeps, empty_draws(state, 1))
    return state


def _covariances(rng: np.random.Generator, data: Data, state: State, moves: Moves) -> Array:
    draws = empty_draws(state, 12)
    run_chain(rng, data, state, moves, 2, draws)
    return draws.factor @ draws.factor.mT
