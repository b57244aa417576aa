"""Bayesian models from the literature, with exact and fast samplers for PyMC."""

from pymc_zoo import datasets, models, plots, priors
from pymc_zoo.comparison import compute_log_likelihood, kfold
from pymc_zoo.custom_steps.explanation import explain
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
from pymc_zoo.distributions.local_variances import GDP, TPBN, HorseshoePlus
from pymc_zoo.distributions.row_normal import RowNormal
from pymc_zoo.fitting import fit
from pymc_zoo.prediction import predict
from pymc_zoo.selection import select

__all__ = [
    "GDP",
    "GIG",
    "TPBN",
    "CoefficientStep",
    "CovarianceStep",
    "HorseshoePlus",
    "ImproperInverseGamma",
    "InverseWishart",
    "LocalScaleStep",
    "RowNormal",
    "ShrinkageGibbs",
    "compute_log_likelihood",
    "datasets",
    "explain",
    "fit",
    "kfold",
    "models",
    "observe_rows",
    "plots",
    "predict",
    "priors",
    "select",
]
