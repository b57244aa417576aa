"""Each mix of moves that warm-up can choose gives the posterior of the paper's sweep."""

import numpy as np
import pytest
import xarray as xr

import pymc_zoo as pmz
from pymc_zoo.custom_steps.regression.planner import plan_regressions
from pymc_zoo.custom_steps.regression.sampler import Sampler
from pymc_zoo.custom_steps.regression.tuning import Tuner, conditional_moves
from tests.agreement import disagreement

MBSP = {"prior": pmz.priors.TPBN(0.7, 1.2), "tau": "learn"}
LAPLACE = {"prior": pmz.priors.Laplace()}
# Mix: (n, p, the model's options, whether many rows matter, moves that the mix must have).
MIXES = {
    "sparse": (14, 24, MBSP, False, {"collapsed": True, "block_all": False, "rows": 2}),
    "dense": (14, 24, MBSP, True, {"collapsed": True, "block_all": True, "marginal": 5}),
    "small": (14, 6, MBSP, False, {"collapsed": True, "block_all": True, "marginal": 0}),
    "Laplace, wide": (14, 24, LAPLACE, True, {"laplace": True, "marginal": 2}),
    "Laplace, wide and faint": (14, 24, LAPLACE, False, {"collapsed": False, "rows": 2}),
    "Laplace, tall": (40, 6, LAPLACE, True, {"laplace": True, "antithetic": True}),
}


@pytest.mark.parametrize("mix", MIXES)
def test_mix_agrees_with_the_papers_sweep(mix):
    n, p, options, dense, expected = MIXES[mix]
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    model = pmz.models.mbsp(X, 0.5 * X[:, :1] + rng.normal(size=(n, 2)), **options)
    sampler = Sampler(model, plan_regressions(model, model.free_RVs)[0][0], imputes=False)
    sampler.refresh()
    sampler.load(model.initial_point())
    tuner = Tuner(sampler, warmup=0, alone=True)
    tuner.dense, sampler.state.local["visit"] = dense, 0.3
    assert expected.items() <= tuner.moves._asdict().items()

    def chain(moves, sweeps):
        values = sampler.run(rng, moves, sweeps, 3200)[0]
        draws = {name: stack[200:].reshape(2, 1500, -1) for name, stack in values.items()}
        posterior = xr.Dataset(
            {name: (("chain", "draw", name + "_"), x) for name, x in draws.items()}
        )
        return xr.DataTree.from_dict({"posterior": posterior})

    ours, paper = chain(tuner.moves, 2), chain(conditional_moves(sampler.regression), 40)
    assert disagreement(ours, paper, list(ours.posterior)) < 1


def test_imputing_between_sweeps_agrees_with_imputing_between_draws():
    rng = np.random.default_rng(2)
    X = 5 * rng.normal(size=(25, 4)) + 3
    Y = 0.4 * X[:, :2] + rng.normal(size=(25, 2))
    Y[:10, 0] = Y[8:14, 1] = np.nan
    model = pmz.models.mbsp(X, Y)
    thinned, plain = (
        pmz.fit(model, sweeps=sweeps, draws=draws, chains=2, random_seed=sweeps, progressbar=False)
        for sweeps, draws in [(4, 500), (1, 2000)]
    )
    assert disagreement(thinned, plain, list(plain.posterior)) < 1
