"""A joint-distribution test of every move, on the kernels' own form of the regression."""

from dataclasses import dataclass

import numba
import numpy as np
import pytest
from scipy import special

from pymc_zoo.kernels.regression import laws
from pymc_zoo.kernels.regression.state import SCALE, Data, Moves, State
from pymc_zoo.kernels.regression.sweep import Draws, run_chain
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

    def drift(self, moves, tamper=lambda local: None):
        rng = np.random.default_rng(20270102)
        n, p, q = self.n, self.p, self.q
        X = rng.normal(size=(p, n)) + rng.normal(size=n)
        if self.duplicates:
            X[1], X[2] = X[0], -X[0]
        X /= np.linalg.norm(X, axis=1, keepdims=True)
        gram = X @ X.T if self.stored_gram else np.empty((0, 0))
        df, Y = q - 1 + DF_EXCESS, np.empty((q, n))
        data = Data(X, Y, gram, df, float(n), np.zeros((q, q)), np.full(q, K_SHAPE), np.ones(q))
        draws = Draws(*(np.zeros((1, *shape)) for shape in [(p, q), (p,), (1,), (q, q), (q,)]))
        visit = rng.uniform(0.1, 0.9, p)

        before, after = [], []
        for _ in range(REPLICATES):
            state = self.draw_prior(rng, df, visit)
            tamper(state.local)
            for turn in range(ROUNDS):
                noise = rng.normal(size=(q, n))
                Y[:] = state.factor @ ((state.z.T * state.local["sd"]) @ X + noise)
                if not turn:
                    before.append(statistics(data, state))
                run_chain(rng, data, state, moves, 2, draws)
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


OFF = Moves(heavy=2.0, faint=1.0, marginal_follow=0.4, marginal_grip=1.0)
BLOCK = OFF._replace(coefficients=True)
HEAVY_BLOCK = BLOCK._replace(block_all=False)
PAPER = BLOCK._replace(covariance=True, covariance_scale=True, local=True, shared=True)
FUSED = PAPER._replace(blocked=True, rows=1, collapsed=True, exchange=3, block_all=False)
MOVES = {
    "coefficients": BLOCK,
    "heavy rows": HEAVY_BLOCK,
    "covariance": OFF._replace(covariance=True),
    "covariance scale": OFF._replace(covariance_scale=True),
    "covariance in the block": BLOCK._replace(covariance=True, blocked=True),
    "covariance with light rows held": HEAVY_BLOCK._replace(covariance=True, blocked=True),
    "local": OFF._replace(local=True),
    "rows": OFF._replace(rows=1),
    "collapsed": HEAVY_BLOCK._replace(collapsed=True),
    "exchange": HEAVY_BLOCK._replace(collapsed=True, exchange=3),
    "global, all held": OFF._replace(shared=True),
    "global, light rows following": OFF._replace(shared=True, rows=1),
    "global, marginal": BLOCK._replace(marginal=2),
    "global, marginal over Sigma": BLOCK._replace(
        marginal=2, covariance=True, covariance_scale=True, blocked=True
    ),
    "antithetic block": BLOCK._replace(antithetic=True, covariance=True, blocked=True),
    "paper's sweep": PAPER,
    "fused sweep": FUSED,
    "fused sweep, dense": FUSED._replace(block_all=True, marginal=1),
}
SHAPES = {"tall": Joint(8, 3), "wide": Joint(3, 7, duplicates=True, stored_gram=False)}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("move", MOVES)
def test_move_keeps_the_joint_law(move, shape):
    assert SHAPES[shape].drift(MOVES[move]) < 1


@pytest.mark.parametrize("moves", [PAPER, FUSED], ids=["paper", "fused"])
@pytest.mark.parametrize("law", [law for law in LAWS if law != "tpbn"])
def test_every_law_keeps_the_joint_law(law, moves):
    assert Joint(4, 6, law=law, duplicates=True).drift(moves) < 1


@pytest.mark.parametrize("q", [1, 6])
def test_fused_sweep_with_one_or_many_responses(q):
    assert Joint(4, 6, q=q, law="horseshoe").drift(FUSED) < 1


@pytest.mark.parametrize("shape", [(8, 3), (3, 7)])
def test_laplace_rate(shape):
    moves = BLOCK._replace(local=True, laplace=True, covariance=True, blocked=True)
    assert Joint(*shape, law="laplace").drift(moves) < 1


@pytest.mark.parametrize("moves", [PAPER, FUSED], ids=["paper", "fused"])
def test_the_printed_shape_of_zeta_is_caught(moves):
    def drop_u(local):  # The kernels give zeta the shape a + u, so this makes it a.
        local["shape"][:, 1] -= local["shape"][:, 0]

    assert SHAPES["tall"].drift(moves, drop_u) > 1
