"""Choosing a chain's moves: first from the shape of the data, then from its warm-up."""

import os
from collections import deque

import numpy as np
from scipy.stats import rankdata

from pymc_zoo.custom_steps.regression.structure import Regression
from pymc_zoo.kernels.jit import Array
from pymc_zoo.kernels.regression import laws
from pymc_zoo.kernels.regression.state import Data, Moves, State
from pymc_zoo.kernels.regression.sweep import Draws


def E(k, v):
    return float(os.environ.get(k, v))


_WINDOW_ENDS = (0.1, 0.3, 0.6, 1.0)  # As shares of the warm-up.
_HISTORY = 400
_WATCHED_ROWS = 100
_TARGET_CORRELATION = 0.3
_MOST_SWEEPS = 200


def conditional_moves(regression: Regression) -> Moves:
    """The paper's sweep, as far as the regression has it: each variable given all the others."""
    return Moves(
        coefficients=bool(regression.coefficients),
        covariance=regression.covariance is not None,
        covariance_scale=regression.k is not None,
        local=any(block.local for block in regression.blocks),
        shared=bool(regression.shared),
    )


class Tuner:
    """Holds one chain's `moves`, `visit` chances and `sweeps` a draw, and adapts them."""

    def __init__(self, regression: Regression, data: Data, state: State, warmup: int) -> None:
        (p, q), self._n = state.z.shape, data.X.shape[1]
        local = state.local
        self._conditional = conditional_moves(regression)
        self._one_scale = len(state.shared) == 1 and bool((local["group"] == 0).all())
        self._exponential_tails = bool(((local["law"] == laws.GAMMA) & (local["power"] > 0)).all())
        self._laplace = self._exponential_tails and bool(
            ((local["power"] == 1) & (local["shape"][:, 0] == (q + 1) / 2)).all()
        )
        self._heavy = E("HEAVY", 3) / np.sqrt(q)
        self._step = 1.0
        self._ends = [round(share * warmup) for share in _WINDOW_ENDS]
        self._history: deque[Array] = deque(maxlen=_HISTORY)
        self._seen = 0
        self.visit = np.full(p, min(1.0, E("BASE", 30) / p))
        self.sweeps = 1
        self.moves = self._choose(p, p if self._exponential_tails and self._one_scale else 0)

    @property
    def draws_in_window(self) -> int | None:
        """Draws until the next adaptation, if one is to come."""
        return next((end - self._seen for end in self._ends if end > self._seen), None)

    def observe(self, draws: Draws) -> None:
        """Take in warm-up draws, which must not cross the end of a window."""
        ends_window = self.draws_in_window == len(draws.k)
        self._seen += len(draws.k)
        first = draws.coefficients[:, :, 0] * np.exp(draws.log_v / 2)
        noise = np.diagonal(draws.factor, axis1=1, axis2=2)
        self._history.extend(np.hstack([draws.log_v, first, draws.log_shared, noise]))
        if ends_window and len(self._history) >= 20:
            self._adapt(np.array(self._history))
            self._history.clear()

    def _choose(self, p: int, heavy_rows: float) -> Moves:
        moves = self._conditional
        if not moves.coefficients:
            return moves
        moves = moves._replace(blocked=True, heavy=self._heavy)
        if not moves.local:
            return moves
        dense = heavy_rows > min(self._n, p) / 2
        block_all = dense or p <= E("ALL", 40)
        if dense and self._exponential_tails:
            laplace = self._laplace and self._one_scale
            marginal = int(E("MARG", 2)) * (
                self._one_scale and (not laplace or p > E("MP", 0.3) * self._n)
            )
            return moves._replace(
                shared=moves.shared and not laplace,
                laplace=laplace,
                marginal=marginal,
                marginal_step=self._step,
            )
        return moves._replace(
            rows=True,
            collapsed=0 if self._exponential_tails else int(E("PASSES", 2)),
            exchange=bool(E("EXCH", 1)),
            block_all=block_all,
            marginal=int(E("MARG", 2)) * (block_all and self._one_scale),
            marginal_step=self._step,
        )

    def _adapt(self, history: Array) -> None:
        p = len(self.visit)
        log_v, coefficients, others = np.split(history, [p, 2 * p], axis=1)
        share_heavy = (log_v > np.log(self._heavy)).mean(axis=0)
        self.visit = np.minimum(1.0, E("BASE", 30) / p + E("GAIN", 2) * share_heavy)
        if self._one_scale:
            self._step = float(E("STEP", 2) * np.std(np.logaddexp.reduce(log_v, axis=1)))
        self.moves = self._choose(p, share_heavy.sum())

        watched = np.argsort(log_v.mean(axis=0))[-_WATCHED_ROWS:]
        ranks = rankdata(np.hstack([log_v[:, watched], coefficients[:, watched], others]), axis=0)
        ranks -= ranks.mean(axis=0)
        spread = (ranks**2).sum(axis=0)
        lagged = (ranks[1:] * ranks[:-1]).sum(axis=0)[spread > 0] / spread[spread > 0]
        worst = np.clip(lagged.max() - 1.5 / np.sqrt(len(ranks)), 0.05, 0.98)
        needed = self.sweeps * np.log(_TARGET_CORRELATION) / np.log(worst)
        if self.draws_in_window is not None:
            needed /= 2  # Cheaper, and the correlation stands clear of its noise.
        self.sweeps = int(np.clip(round(needed), 1, _MOST_SWEEPS))
