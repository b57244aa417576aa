"""The global scale tau, which multiplies every local variance."""

import math
from typing import Any

import numpy as np
from pytensor.tensor import TensorVariable
from scipy.optimize import brentq

from pymc_zoo.distributions.local_variances import TPBN
from pymc_zoo.inputs import RegressionData
from pymc_zoo.priors.local import LocalPrior
from pymc_zoo.priors.positive import check_positive, hyperparameter

_SPENT_SHARE = 0.2


def global_scale(
    tau: Any, expected_active: float | None, prior: LocalPrior, data: RegressionData
) -> float | TensorVariable:
    """Return a fixed tau, or add a free "tau" to the current model.

    Parameters
    ----------
    tau, expected_active, prior
        As in `pymc_zoo.models.mbsp`.
    data : RegressionData
        Its size sets the default scale.

    Examples
    --------
    >>> from pymc_zoo.inputs import read_regression
    >>> from pymc_zoo.priors.local import Horseshoe
    >>> data = read_regression([1, 2, 3, 4], [1, 0, 4, 2])
    >>> round(global_scale(None, None, Horseshoe(), data), 3)
    0.425
    """
    n, p, q = data.n, data.p, data.q
    paper = 1 / (p * math.sqrt(n * math.log(n)))  # Bai and Ghosh (2018)
    if isinstance(tau, str) and tau not in ("learn", "paper"):
        raise ValueError(
            f'tau must be None, a number, "paper", "learn" or a distribution, but is {tau!r}.'
        )
    if isinstance(tau, str) and tau == "paper":
        tau = paper
    if not (tau is None or isinstance(tau, str)):
        if expected_active is not None:
            raise ValueError("expected_active sets the prior of tau, so give only one of them.")
        return hyperparameter("tau", tau)

    if expected_active is not None:
        if check_positive(expected_active, "expected_active") >= p:
            raise ValueError(
                f"expected_active must be below the {p} predictors, but is {expected_active}."
            )
        # Piironen and Vehtari (2017), squared, since tau scales a variance.
        scale = (expected_active / (p - expected_active)) ** 2 / (n * data.standardized_variance)
    elif prior.heavy_tailed:
        scale = paper if p <= n else _wide_scale(data)
        if tau is None:
            return scale
    else:
        # Without a heavy tail the bulk must carry the signal: match its variance to the noise's.
        scale = 1 / (p * prior.typical_value(q) * data.standardized_variance)
    return TPBN("tau", 0.5, 0.5, scale)


def _wide_scale(data: RegressionData) -> float:
    """The tau at which a horseshoe expects to spend a fifth of the degrees of freedom of X.

    This is Piironen and Vehtari's formula, with the information in a column taken given the other
    columns. Ridge regression with as many degrees of freedom stands in for those.
    """
    X = data.X / np.sqrt(data.column_variance)
    if data.intercept:
        X -= X.mean(axis=0)
    if data.Z is not None:
        basis = np.linalg.qr(data.Z - data.intercept * data.Z.mean(axis=0)).Q
        X -= basis @ (basis.T @ X)
    spectrum = np.linalg.eigvalsh(X @ X.T) / data.p
    spectrum = spectrum[spectrum > 1e-13 * spectrum[-1]]
    spent = _SPENT_SHARE * len(spectrum)
    log_penalty = brentq(
        lambda x: np.sum(spectrum / (spectrum + math.exp(x))) - spent,
        math.log(spectrum[0]),
        math.log(spectrum[-1] / _SPENT_SHARE),
    )
    information = spent * math.exp(log_penalty)
    return float((spent / (data.p - spent)) ** 2 / information)
