"""The default global scale."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pymc_zoo as pmz


def fixed_tau(X, **options):
    Y = np.random.default_rng(0).normal(size=len(X))
    return pmz.models.mbsp(X, Y, **options)["tau"].get_value()


@pytest.mark.parametrize(("p", "tau"), [(20, None), (80, None), (90, "paper")])
def test_the_papers_value(p, tau):
    X = np.random.default_rng(1).normal(size=(40, p))
    assert fixed_tau(X, tau=tau) == pytest.approx(1 / (p * np.sqrt(40 * np.log(40))))


@pytest.mark.parametrize("p", [120, 2000])
@pytest.mark.parametrize("smooth", [False, True])
def test_a_wide_prior_spends_about_a_fifth_of_the_rows(p, smooth):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(51, p))
    X = X.cumsum(axis=1) if smooth else X
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    variances = fixed_tau(X) * rng.standard_cauchy((400, 1, p)) ** 2
    signal = np.linalg.eigvalsh((X * variances) @ X.T)
    # The formula is an approximation.
    assert (signal / (1 + signal)).sum(axis=1).mean() == pytest.approx(10, rel=0.15)


@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 10**6), n=st.integers(5, 14))
def test_units_origins_and_confounded_parts_do_not_matter(seed, n):
    rng = np.random.default_rng(seed)
    X, Z = rng.normal(size=(n, 30)), rng.normal(size=(n, 1))
    units = 10.0 ** rng.uniform(-6, 6, 30)
    assert fixed_tau((X + 1000) * units) == pytest.approx(fixed_tau(X))
    raw = {"confounders": Z, "standardize": False}
    assert fixed_tau(X + Z @ rng.normal(size=(1, 30)), **raw) == pytest.approx(fixed_tau(X, **raw))


def test_rounding_a_low_rank_design_does_not_matter():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(50, 3)) @ rng.normal(size=(3, 200))
    assert fixed_tau(X.round(4)) == pytest.approx(fixed_tau(X), rel=0.01)


def test_one_huge_unscaled_column_does_not_matter():
    X = np.random.default_rng(4).normal(size=(50, 200))
    wild = X * np.r_[1e9, np.ones(199)]
    assert fixed_tau(wild, standardize=False) == pytest.approx(fixed_tau(X), rel=0.2)


def test_rows_with_no_response_do_not_count():
    rng = np.random.default_rng(5)
    X, Y = rng.normal(size=(90, 60)), np.r_[rng.normal(size=20), np.full(70, np.nan)]
    tau = pmz.models.mbsp(X, Y, standardize=False)["tau"].get_value()
    assert tau == pytest.approx(fixed_tau(X[:20], standardize=False))


def test_a_design_that_is_constant_where_it_counts_is_named():
    X, Y = np.random.default_rng(6).normal(size=(30, 100)), np.arange(30.0)
    X[10:], Y[:10] = 0, np.nan
    with pytest.raises(ValueError, match="X is constant on the rows"):
        pmz.models.mbsp(X, Y)


def test_the_noise_survives_when_p_is_far_above_n():
    truth = pmz.datasets.simulate(60, 2000, 2, 3, random_seed=3)
    model = pmz.models.mbsp(truth.X, truth.Y)
    fit = pmz.fit(model, draws=200, chains=1, random_seed=1, progressbar=False)
    noise = np.var(truth.Y - truth.X @ truth.B, axis=0)
    assert (fit.posterior["Sigma"].values.mean((0, 1)).diagonal() > noise / 2).all()
