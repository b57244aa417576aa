"""The linear predictor that the regression models share."""

import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_zoo.inputs import RegressionData


def linear_mean(data: RegressionData, coefficients: TensorVariable) -> TensorVariable:
    """Return ``X @ coefficients + intercept + Z @ C``, adding its parts to the current model.

    Parameters
    ----------
    data : RegressionData
        "X" and the confounders "Z" become data containers, in their own units.
    coefficients : TensorVariable
        A (predictor, response) matrix, or a vector for one response. "intercept" and "C" have flat
        priors and follow its shape.

    Examples
    --------
    >>> from pymc_zoo.inputs import read_regression
    >>> data = read_regression([1, 2, 3, 4], [1, 0, 4, 2])
    >>> with pm.Model(coords=data.coords):
    ...     mean = linear_mean(data, pm.Normal("beta", dims="predictor"))
    """
    response = ("response",) if coefficients.ndim == 2 else ()
    mean = pm.Data("X", data.X, dims=("row", "predictor")) @ coefficients
    if data.intercept:
        mean += pm.Flat("intercept", dims=response or None)
    if data.Z is not None:
        Z = pm.Data("Z", data.Z, dims=("row", "confounder"))
        mean += Z @ pm.Flat("C", dims=("confounder", *response))
    return mean
