"""Variational fits of the scaled Bayesian lasso, on arrays."""

from pymc_zoo.variational.approximation import (
    METHODS,
    Approximation,
    ApproximationWarning,
    approximate,
)
from pymc_zoo.variational.ascent import ConvergenceError
from pymc_zoo.variational.problem import LassoProblem

__all__ = [
    "METHODS",
    "Approximation",
    "ApproximationWarning",
    "ConvergenceError",
    "LassoProblem",
    "approximate",
]
