"""Bayesian models from the literature, with exact and fast samplers for PyMC."""

from pymc_zoo import datasets, models, plots, priors
from pymc_zoo.bayes_factor import bayes_factor, log_marginal_likelihood
from pymc_zoo.comparison import compute_log_likelihood, kfold
from pymc_zoo.custom_steps.explanation import explain
from pymc_zoo.custom_steps.langevin_gibbs import LangevinGibbs
from pymc_zoo.custom_steps.regression.steps import (
    CoefficientStep,
    CovarianceStep,
    LocalScaleStep,
    ShrinkageGibbs,
)
from pymc_zoo.distributions.gig import GIG
from pymc_zoo.distributions.improper import ImproperInverseGamma
from pymc_zoo.distributions.incomplete_normal import observe_rows
from pymc_zoo.distributions.inverse_wishart import InverseWishart
from pymc_zoo.distributions.langevin_conjugate import CCPD
from pymc_zoo.distributions.langevin_normalizer import (
    langevin_inverse_gradient,
    langevin_log_normalizer,
    langevin_log_normalizer_gradient,
)
from pymc_zoo.distributions.local_variances import GDP, TPBN, HorseshoePlus
from pymc_zoo.distributions.matrix_langevin import MatrixLangevin, UniformStiefel
from pymc_zoo.distributions.row_normal import RowNormal
from pymc_zoo.distributions.stiefel_ops import LangevinLogNormalizer
from pymc_zoo.fitting import fit
from pymc_zoo.frames import nearest_frames
from pymc_zoo.prediction import predict
from pymc_zoo.selection import select

__version__ = "0.2.0"

__all__ = [
    "CCPD",
    "GDP",
    "GIG",
    "TPBN",
    "CoefficientStep",
    "CovarianceStep",
    "HorseshoePlus",
    "ImproperInverseGamma",
    "InverseWishart",
    "LangevinGibbs",
    "LangevinLogNormalizer",
    "LocalScaleStep",
    "MatrixLangevin",
    "RowNormal",
    "ShrinkageGibbs",
    "UniformStiefel",
    "bayes_factor",
    "compute_log_likelihood",
    "datasets",
    "explain",
    "fit",
    "kfold",
    "langevin_inverse_gradient",
    "langevin_log_normalizer",
    "langevin_log_normalizer_gradient",
    "log_marginal_likelihood",
    "models",
    "nearest_frames",
    "observe_rows",
    "plots",
    "predict",
    "priors",
    "select",
]
