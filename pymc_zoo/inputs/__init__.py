"""Checking users' input to the regressions, before anything is compiled."""

from pymc_zoo.inputs.arguments import read_covariance_df, read_covariance_scale, read_pair
from pymc_zoo.inputs.regression import RegressionData, read_regression
from pymc_zoo.inputs.tables import match_columns, shared_index

__all__ = [
    "RegressionData",
    "match_columns",
    "read_covariance_df",
    "read_covariance_scale",
    "read_pair",
    "read_regression",
    "shared_index",
]
