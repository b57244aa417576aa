"""The simulation design of Bai and Ghosh (2018)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_CORRELATION = 0.5
_NOISE_VARIANCE = 2.0
_SIGNAL_RANGE = (0.5, 5.0)


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated regression ``Y = X B + E`` and the truth behind it.

    Attributes
    ----------
    X : ndarray of shape (n, p)
        Predictors, with centred columns.
    Y : ndarray of shape (n, q)
        Responses.
    B : ndarray of shape (p, q)
        True coefficients.
    Sigma : ndarray of shape (q, q)
        Covariance of each row of ``E``.
    active : ndarray of int
        Indices of the non-zero rows of ``B``, in increasing order.

    Examples
    --------
    >>> data = simulate(20, 8, 2, 3, random_seed=0)
    >>> bool(data.B[data.active].all())
    True
    """

    X: NDArray[np.float64]
    Y: NDArray[np.float64]
    B: NDArray[np.float64]
    Sigma: NDArray[np.float64]
    active: NDArray[np.int64]


def simulate(
    n: int, p: int, q: int, active: int, *, random_seed: int | np.random.Generator | None = None
) -> Simulation:
    """Simulate a row-sparse regression from the design of Bai and Ghosh (2018).

    Rows of ``X`` are normal with covariance ``0.5 ** |i - j|``, and its columns are then centred.
    The active rows of ``B`` are chosen at random, with entries uniform on ``+-[0.5, 5]``. The noise
    has covariance ``2 * 0.5 ** |i - j|``. No p by p matrix is formed.

    Parameters
    ----------
    n, p, q : int
        Numbers of observations, predictors and responses.
    active : int
        Number of non-zero rows of ``B``.
    random_seed : int or numpy.random.Generator, optional
        Source of randomness.

    Returns
    -------
    Simulation

    Examples
    --------
    >>> data = simulate(60, 30, 3, 5, random_seed=1)
    >>> data.X.shape, data.Y.shape, len(data.active)
    ((60, 30), (60, 3), 5)
    """
    if min(n, p, q) < 1:
        raise ValueError(f"n, p and q must be at least 1; got {n}, {p} and {q}.")
    if not 0 <= active <= p:
        raise ValueError(f"active must be between 0 and p = {p}; got {active}.")
    rng = np.random.default_rng(random_seed)

    X = _autoregressive_rows(rng, n, p)
    X -= X.mean(axis=0)

    rows = np.sort(rng.choice(p, size=active, replace=False))
    B = np.zeros((p, q))
    B[rows] = rng.choice([-1.0, 1.0], (active, q)) * rng.uniform(*_SIGNAL_RANGE, (active, q))

    lags = np.abs(np.subtract.outer(np.arange(q), np.arange(q)))
    Sigma = _NOISE_VARIANCE * _CORRELATION**lags
    noise = np.sqrt(_NOISE_VARIANCE) * _autoregressive_rows(rng, n, q)
    return Simulation(X=X, Y=X[:, rows] @ B[rows] + noise, B=B, Sigma=Sigma, active=rows)


def _autoregressive_rows(rng: np.random.Generator, rows: int, columns: int) -> NDArray[np.float64]:
    """Draw independent stationary AR(1) rows of unit variance."""
    series = rng.standard_normal((columns, rows))
    for j in range(1, columns):
        series[j] = _CORRELATION * series[j - 1] + np.sqrt(1 - _CORRELATION**2) * series[j]
    return np.ascontiguousarray(series.T)
