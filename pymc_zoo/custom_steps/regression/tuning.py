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
_MOST_HEAVY_ROWS = 100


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
        (self._p, q), self._n = state.z.shape, data.rows
        local = state.local
        self._conditional = conditional_moves(regression)
        self._one_scale = len(state.shared) == 1 and bool((local["group"] == 0).all())
        self._light_tails = bool(((local["law"] == laws.GAMMA) & (local["power"] > 0)).all())
        laplace = (local["power"] == 1) & (local["shape"][:, 0] == (q + 1) / 2)
        self._laplace = self._light_tails and self._one_scale and bool(laplace.all())
        self._signal = E("HEAVY", 3) / np.sqrt(q)  # About where a row's data outweigh its prior.
        self._ends = [round(share * warmup) for share in _WINDOW_ENDS]
        self._history: deque[Array] = deque(maxlen=_HISTORY)
        self._seen = self._exchanges = self._passes = 0
        self.visit = np.full(self._p, min(1.0, E("BASE", 30) / self._p))
        self.sweeps = 1
        dense = self._light_tails and self._one_scale
        self.moves = self._choose(dense, self._signal, offers=4, step=0.5)

    @property
    def draws_in_window(self) -> int | None:
        """Draws until the next adaptation, if one is to come."""
        return next((end - self._seen for end in self._ends if end > self._seen), None)

    def observe(self, state: State, draws: Draws, sweeps: int) -> None:
        """Take in warm-up draws, which must not cross the end of a window."""
        ends_window = self.draws_in_window == len(draws.k)
        self._seen += len(draws.k)
        self._exchanges += state.local["exchanges"].sum()
        self._passes += len(draws.k) * sweeps * self.moves.collapsed
        first = draws.coefficients[:, :, 0] * np.exp(draws.log_v / 2)
        noise = np.diagonal(draws.factor, axis1=1, axis2=2)
        self._history.extend(np.hstack([draws.log_v, first, draws.log_shared, noise]))
        if ends_window and len(self._history) >= 20:
            history = np.array(self._history)
            self._adapt_moves(history[len(history) // 3 :, : self._p])
            self._adapt_sweeps(history[len(history) // 8 :])
            self._history.clear()

    def _choose(self, dense: bool, heavy: float, offers: int, step: float) -> Moves:
        moves = self._conditional
        if not moves.coefficients:
            return moves
        moves = moves._replace(blocked=True, heavy=heavy, marginal_step=step)
        if not moves.local:
            return moves
        if self._light_tails and (dense or self._p <= self._n):
            cheap_suffices = self._laplace and self._p < E("MP", 0.3) * self._n
            return moves._replace(
                shared=moves.shared and not self._laplace,
                laplace=self._laplace,
                marginal=int(E("MARG", 2)) * (self._one_scale and not cheap_suffices),
            )
        block_all = dense or self._p <= E("ALL", 40)
        return moves._replace(
            rows=int(E("ROWS", 1)) if moves.shared else 1,
            collapsed=0 if self._light_tails else int(E("PASSES", 2)),
            exchange=offers,
            block_all=block_all,
            marginal=int(E("MARGH", 2)) * (block_all and self._one_scale),
        )

    def _adapt_moves(self, log_v: Array) -> None:
        most_heavy = min(max(self._n * E("CAP", 0.5), 20), _MOST_HEAVY_ROWS)
        signals = (log_v > np.log(self._signal)).sum(axis=1).mean()
        heavy = self._signal
        if signals > most_heavy:
            heavy = float(np.exp(np.quantile(log_v, 1 - most_heavy / self._p)))
        share_heavy = (log_v > np.log(heavy)).mean(axis=0)
        self.visit = np.minimum(1.0, E("BASE", 30) / self._p + E("GAIN", 2) * share_heavy)

        # An accepted exchange costs as much as a hundred offers.
        wanted = E("EX", 0.5) * share_heavy.sum() * self._passes
        offers = self.moves.exchange * min(4.0, (wanted + 1) / (self._exchanges + 1))
        self._exchanges = self._passes = 0
        self.moves = self._choose(
            dense=signals > (most_heavy / 4 if self._light_tails else most_heavy),
            heavy=heavy,
            offers=int(np.clip(offers, 1, E("OFFERS", 100))),
            step=float(E("STEP", 2) * np.std(np.logaddexp.reduce(log_v, axis=1))),
        )

    def _adapt_sweeps(self, history: Array) -> None:
        log_v, coefficients, others = np.split(history, [self._p, 2 * self._p], axis=1)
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
