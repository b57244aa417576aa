"""Comparing regression fits by how well they predict."""

from pymc_zoo.comparison.folds import kfold
from pymc_zoo.comparison.log_likelihood import compute_log_likelihood

__all__ = ["compute_log_likelihood", "kfold"]
