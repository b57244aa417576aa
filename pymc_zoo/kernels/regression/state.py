"""The regression as the kernels see it.

    Y = X B + E,    rows of E ~ N(0, Sigma),    row j of B ~ N(0, v_j Sigma)

Weights and flat-prior terms are already taken out, and each column of X has norm 1 (or 0), so v_j
is row j's ratio of signal to noise. With Sigma = L L', the state holds z_j = L^-1 b_j / sqrt(v_j),
which is standard normal a priori and stays representable however small v_j becomes.
"""

from typing import Any, NamedTuple

import numpy as np

from pymc_zoo.kernels.jit import Array

#: One variance and its prior: log v = origin + power * x, where exp(x) follows a standard law.
SCALE = np.dtype(
    [
        ("log_v", "f8"),
        ("sd", "f8"),  # sqrt(v)
        ("origin", "f8"),
        ("power", "f8"),
        ("law", "i8"),
        ("shape", "f8", 4),  # The law's parameters.
        ("log_constant", "f8"),  # Normalises a named law.
        ("address", "i8"),  # A compiled law's log density.
        ("centre", "f8"),  # A logistic stand-in for a compiled law, to propose from.
        ("spread", "f8"),
        ("log_mixing", "f8"),  # The GDP's exponential factor, which is part of origin.
        ("group", "i8"),  # Which global scale moves origin, or -1.
        ("slope", "f8"),  # d origin / d log(global scale).
        ("norm", "f8"),  # The squared norm of the row's column of X.
        ("visit", "f8"),  # The chance that the row, while light, joins the collapsed moves.
        ("exchanges", "i8"),  # A count of those accepted, for tuning.
    ],
    align=True,
)

type Scale = Any
type Scales = np.ndarray[Any, Any]


class Data(NamedTuple):
    """What a sweep conditions on. X and Y are stored transposed."""

    X: Array  # (p, n)
    Y: Array  # (q, n)
    gram: Array  # X'X, or empty where it would be too large to keep.
    df: float  # Sigma's prior degrees of freedom.
    rows: float  # Degrees of freedom in the data, which may be fewer or more than n.
    scatter: Array  # Sigma's prior scale matrix is scatter + diag(k).
    k_shape: Array
    k_rate: Array


class State(NamedTuple):
    """What a sweep changes, in place."""

    local: Scales  # (p,)
    shared: Scales  # The global scales.
    z: Array  # (p, q)
    factor: Array  # L
    k: Array
    whitened: Array  # L^-1 Y', (q, n)
    residual: Array  # L^-1 (Y - X B)', (q, n)


class Moves(NamedTuple):
    """Which moves a sweep makes. Every mix leaves the posterior invariant."""

    coefficients: bool = False
    covariance: bool = False
    covariance_scale: bool = False
    local: bool = False  # v given B: the GIG update.
    shared: bool = False  # Each global scale, with the heavier v_j held.
    blocked: bool = False  # Integrate B out of Sigma's update.
    rows: int = 0  # Passes of row moves, each followed by the global scales.
    collapsed: int = 0  # Passes of collapsed moves.
    exchange: int = 0  # Exchanges offered to each heavy row, in each pass.
    marginal: int = 0  # Proposals of a global scale with all of B integrated out.
    marginal_step: float = 1.0
    laplace: bool = False  # The global scale with Laplace variances integrated out.
    heavy: float = 1.0  # Rows with v above this are heavy.
    block_all: bool = True  # Otherwise the block is the heavy rows.
