"""Model builders. Each returns a ``pm.Model``."""

from pymc_zoo.models.langevin import matrix_langevin
from pymc_zoo.models.lasso import bayesian_lasso
from pymc_zoo.models.mbsp import mbsp

__all__ = ["bayesian_lasso", "matrix_langevin", "mbsp"]
