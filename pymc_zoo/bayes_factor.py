"""Marginal likelihoods of the matrix Langevin model, and the Bayes factor between groups.

A conjugate prior times a power of the likelihood is conjugate too, so the Gibbs sweep samples
every rung of a ladder from the prior to the posterior. The marginal likelihood is the product of
the rungs' ratios (stepping stones; Xie et al. 2011), and the prior's own constant cancels.
"""

from typing import Any, NamedTuple

import numpy as np

from pymc_zoo.distributions.langevin_normalizer import langevin_log_normalizer
from pymc_zoo.frames import group_totals, read_groups, read_sample
from pymc_zoo.kernels.jit import Array
from pymc_zoo.kernels.langevin_sweep import run_from_scratch
from pymc_zoo.priors.langevin import LangevinPrior

_PILOT_DRAWS = 100
_BATCHES = 25
#: The standard deviation of the log weights on a rung.
_SPREAD = 0.5


class Estimate(NamedTuple):
    """The natural logarithm of a quantity, and the Monte Carlo standard error of that."""

    log: float
    error: float


def log_marginal_likelihood(
    frames: Any, *, prior: LangevinPrior, draws: int = 2000, random_seed: Any = None
) -> Estimate:
    """Estimate the log density of frames that share one F, against the uniform law.

    That is also the log Bayes factor for a matrix Langevin against uniformity.

    Parameters
    ----------
    frames : array_like, shape (N, n, p)
    prior : JCPD or CCPC
    draws : int, default 2000
        Sweeps on each rung, at least 500. The error falls as its square root.
    random_seed : int or Generator, optional

    Examples
    --------
    >>> log, error = log_marginal_likelihood(frames, prior=prior)  # doctest: +SKIP
    """
    frames = _read(frames, prior, draws)
    rng = np.random.default_rng(random_seed)
    return _stepping_stones(rng, prior, frames.sum(axis=0), len(frames), draws)


def bayes_factor(
    frames: Any, groups: Any, *, prior: LangevinPrior, draws: int = 2000, random_seed: Any = None
) -> Estimate:
    """Estimate the log Bayes factor for an F in each group against one F for all.

    Parameters
    ----------
    frames : array_like, shape (N, n, p)
    groups : array_like, shape (N,)
        A label for each frame.
    prior : JCPD or CCPC
        The prior of the common F, and independently of each group's.
    draws : int, default 2000
        Sweeps on each rung, at least 500. The error falls as its square root.
    random_seed : int or Generator, optional

    Returns
    -------
    Estimate
        ``log`` is positive where the data favour separate parameters; ``error`` is its Monte Carlo
        standard error.

    Examples
    --------
    >>> log, error = bayes_factor(frames, labels, prior=prior)  # doctest: +SKIP
    """
    frames = _read(frames, prior, draws)
    codes, labels = read_groups(groups, len(frames))
    if len(labels) < 2:
        raise ValueError(f"A comparison needs at least two groups, but the labels are {labels}.")
    rng = np.random.default_rng(random_seed)
    common = _stepping_stones(rng, prior, frames.sum(axis=0), len(frames), draws)
    separate = [
        _stepping_stones(rng, prior, total, count, draws)
        for total, count in zip(*group_totals(frames, codes, len(labels)), strict=True)
    ]
    error = np.linalg.norm([each.error for each in (common, *separate)])
    return Estimate(sum(each.log for each in separate) - common.log, float(error))


def _read(frames: Any, prior: Any, draws: int) -> Array:
    if not isinstance(prior, LangevinPrior):
        raise ValueError(
            "A marginal likelihood needs a proper prior, priors.JCPD or priors.CCPC, but prior is "
            f"{prior!r}. Under the improper flat prior it has no value."
        )
    if draws < 20 * _BATCHES:
        raise ValueError(f"draws must be at least {20 * _BATCHES} for a usable error, not {draws}.")
    frames = read_sample(frames)
    prior.check_fits(frames)
    return frames


def _stepping_stones(
    rng: np.random.Generator, prior: LangevinPrior, total: Array, count: int, draws: int
) -> Estimate:
    draws = int(draws) // _BATCHES * _BATCHES
    log_value, variance, power = 0.0, 0.0, 0.0
    while power < 1.0:
        law = prior.coefficients.given(power * total, power * count)
        M, d, V = run_from_scratch(rng, law, _PILOT_DRAWS + draws)
        agreement = np.einsum("tij,ik,tkj,tj->t", M, total, V, d)
        log_likelihood = agreement - count * langevin_log_normalizer(len(total), d)
        # The next rung is chosen from draws that take no part in the estimate.
        following = min(power + _SPREAD / log_likelihood[:_PILOT_DRAWS].std(), 1.0)
        log_weights = (following - power) * log_likelihood[_PILOT_DRAWS:]
        means = np.exp(log_weights - log_weights.max()).reshape(_BATCHES, -1).mean(axis=1)
        log_value += log_weights.max() + np.log(means.mean())
        variance += means.var(ddof=1) / means.mean() ** 2 / _BATCHES
        power = following
    return Estimate(float(log_value), float(np.sqrt(variance)))
