"""The joint law of a small regression in the kernels' own form, for testing moves on."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import special

from pymc_zoo.kernels.regression import laws
from pymc_zoo.kernels.regression.state import SCALE, Data, State
from pymc_zoo.kernels.regression.sweep import empty_draws, run_chain
from tests.geweke import drift

REPLICATES, ROUNDS = 4000, 6
DF_EXCESS, K_SHAPE, SHARED_SHAPE = 2.5, 3.0, 2.0

# Law: (code, shapes, power, a sampler of the local variance that shares no code with the kernels).
LAWS = {
    "horseshoe": (laws.BETA_PRIME, (0.5, 0.5), 1, lambda g, s: g.standard_cauchy(s) ** 2),
    "tpbn": (laws.BETA_PRIME, (0.8, 1.3), 1, lambda g, s: g.gamma(0.8, 1 / g.gamma(1.3, size=s))),
    "horseshoe+": (
        laws.HORSESHOE_PLUS,
        (),
        1,
        lambda g, s: (g.standard_cauchy(s) * g.standard_cauchy(s)) ** 2,
    ),
    "student": (laws.GAMMA, (1.0,), -1, lambda g, s: 1 / g.gamma(1.0, size=s)),
    "laplace": (laws.GAMMA, (1.5,), 1, lambda g, s: g.gamma(1.5, size=s)),
    "compiled": (laws.COMPILED, (1.5,), 1, lambda g, s: g.lognormal(0, 1.5, s)),
    "gdp": (laws.GDP, (2.0,), -2, lambda g, s: g.exponential(2 / g.gamma(2.0, size=s) ** 2)),
}


@numba.cfunc(laws.COMPILED_SIGNATURE)
def log_normal(x, shape):
    return -((x / shape[0]) ** 2) / 2 - np.log(shape[0] * np.sqrt(2 * np.pi))


@dataclass
class Joint:
    """A small regression with every parameter random, and moves to try on it."""

    n: int
    p: int
    q: int = 2
    law: str = "tpbn"
    duplicates: bool = False
    stored_gram: bool = True

    def design(self, rng):
        n, p, q = self.n, self.p, self.q
        X = rng.normal(size=(p, n)) + rng.normal(size=n)
        if self.duplicates:
            X[1], X[2] = X[0], -X[0]
        X /= np.linalg.norm(X, axis=1, keepdims=True)
        gram = X @ X.T if self.stored_gram else np.empty((0, 0))
        df, Y = q - 1 + DF_EXCESS, np.empty((q, n))
        return Data(X, Y, gram, df, float(n), np.zeros((q, q)), np.full(q, K_SHAPE), np.ones(q))

    def draw_responses(self, rng, data, state):
        noise = rng.normal(size=data.Y.shape)
        data.Y[:] = state.factor @ ((state.z.T * state.local["sd"]) @ data.X + noise)

    def drift(self, moves, tamper=lambda local: None, chain=run_chain):
        rng = np.random.default_rng(20270102)
        data, visit = self.design(rng), rng.uniform(0.1, 0.9, self.p)

        before, after = [], []
        for _ in range(REPLICATES):
            state = self.draw_prior(rng, data.df, visit)
            tamper(state.local)
            for turn in range(ROUNDS):
                self.draw_responses(rng, data, state)
                if not turn:
                    before.append(statistics(data, state))
                chain(rng, data, state, moves, 2, empty_draws(state, 1))
            after.append(statistics(data, state))
        return drift(before, after)

    def draw_prior(self, rng, df, visit):
        p, q = self.p, self.q
        code, shapes, power, draw = LAWS[self.law]
        shared, local = np.zeros(1, SCALE), np.zeros(p, SCALE)
        shared["law"], shared["power"], shared["shape"] = laws.GAMMA, 1, SHARED_SHAPE
        shared["log_v"] = np.log(rng.gamma(SHARED_SHAPE))
        local["law"], local["power"], local["shape"][:, : len(shapes)] = code, power, shapes
        # A poor stand-in, which the Metropolis correction must make up for.
        local["address"], local["centre"], local["spread"] = log_normal.address, 1.0, 1.2
        if shapes:
            normaliser = special.betaln if code == laws.BETA_PRIME else special.gammaln
            local["log_constant"] = -normaliser(*shapes)
        shared["slope"], local["norm"], local["visit"] = -1, 1, visit
        local["origin"] = np.linspace(-1, 2, p) - shared["log_v"]
        local["log_v"] = local["origin"] + np.log(draw(rng, p))
        local["sd"] = np.exp(local["log_v"] / 2)
        k = rng.gamma(K_SHAPE, size=q)
        bartlett = np.tril(rng.normal(size=(q, q)), -1)
        bartlett += np.diag(np.sqrt(rng.chisquare(df - np.arange(q))))
        root = bartlett / np.sqrt(k)[:, None]
        factor = np.linalg.cholesky(np.linalg.inv(root @ root.T))
        return State(local, shared, rng.normal(size=(p, q)), factor, k, *np.empty((2, q, self.n)))


def statistics(data, state):
    """Parameters, and their fit to the data, which a move that ignored the data would spoil."""
    log_v, factor = state.local["log_v"], state.factor
    white = np.linalg.solve(factor, data.Y)
    noise = white - (state.z.T * np.exp(log_v / 2)) @ data.X
    xi = log_v + state.shared["log_v"]
    pooled = [log_v.sum(), xi.sum(), (log_v > 1).sum(), (state.z**2).sum(), (noise**2).sum()]
    fit = [(noise**2).sum(1), ((noise @ data.X.T).T * state.z).sum(1), (state.z**2).sum(1)]
    covariance = [factor[np.tril_indices(len(factor))], state.k, state.k / factor.diagonal() ** 2]
    return np.concatenate(
        [log_v, xi, state.z[:, 0], state.shared["log_v"], pooled, *fit, *covariance]
    )
