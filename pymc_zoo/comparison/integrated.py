"""The density of each row given the others, with the coefficients integrated out.

Importance sampling of leave-one-out stays valid whichever variables are integrated out, so other
terms of the mean are simply held at their draws.
"""

from typing import NoReturn

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.continuous import FlatRV
from pytensor.tensor import TensorVariable

from pymc_zoo.comparison.normal_rows import NormalRows
from pymc_zoo.custom_steps.graph import (
    children,
    free_parents,
    matrix_product,
    parameters,
    summands,
    unwrap,
)
from pymc_zoo.custom_steps.threads import one_blas_thread
from pymc_zoo.distributions.row_normal import RowNormalRV, ScalarRowNormalRV
from pymc_zoo.draws import RegressionDraws
from pymc_zoo.kernels.jit import Array
from pymc_zoo.kernels.leave_one_out import LeaveOneOut, row_log_density

_ROUNDING = 1e-9


def integrated_log_likelihood(rows: NormalRows, fit: RegressionDraws) -> Array:
    """The log density of each row that has an observed cell given all others, (draws, rows)."""
    B = rows.model.named_vars.get(fit.coefficient_name)
    if B not in rows.model.free_RVs or not isinstance(B.owner.op, RowNormalRV | ScalarRowNormalRV):
        _refuse(f"{fit.coefficient_name} is not a free RowNormal variable")
    X, flat, offset = _split_mean(rows, B)
    row_variance, Sigma = parameters(B)
    exprs = [offset, rows.covariance, pt.atleast_1d(row_variance), pt.atleast_2d(Sigma)]

    kept = rows.observed.any(axis=1)
    density = np.empty((fit.count, kept.sum()))
    with one_blas_thread():
        for batch, (offsets, covariance, v, prior_covariance) in rows.evaluate(exprs, fit):
            ratios = _noise_ratios(covariance, prior_covariance, len(kept))[:, kept]
            level = ratios[:, :1]
            if batch.start == 0:
                sd = np.sqrt(ratios[0] / level[0])[:, None]
                regression = LeaveOneOut(X[kept] / sd, flat[kept] / sd)
                _check_rows_are_predictable(regression, fit.rows[kept].to_list())
            if not np.allclose(ratios / level, sd.T**2, rtol=_ROUNDING, atol=0):
                _refuse("the weights of the rows are random")

            scaled = (_completed(rows, fit, batch) - offsets)[:, kept] / sd
            errors, precisions = zip(*map(regression.errors, v / level, scaled), strict=True)
            density[batch] = row_log_density(
                sd * np.array(errors),
                prior_covariance[:, None],
                rows.observed[kept],
                inflation=ratios / np.array(precisions),
            )
    return density


def _refuse(reason: str) -> NoReturn:
    raise ValueError(
        f"The coefficients cannot be integrated out, because {reason}. "
        "Use integrate=False, or kfold."
    )


def _split_mean(rows: NormalRows, B: TensorVariable) -> tuple[Array, Array, TensorVariable]:
    """Write the mean as ``X B + F C + offset`` with C flat, and return (X, F, offset)."""
    terms = summands(parameters(rows.rv)[0])
    if others := _other_children(rows, B):
        _refuse(f"{B.name} also enters {others}")
    if (X := _take_design(rows, terms, B)) is None:
        _refuse(f"{B.name} does not enter the likelihood as one term X @ {B.name} with X known")

    flat = [np.empty((len(X), 0))]
    for rv in rows.model.free_RVs:
        if isinstance(rv.owner.op, FlatRV) and not _other_children(rows, rv):
            design = _take_design(rows, terms, rv)
            flat += [] if design is None else [design]
    return X, np.hstack(flat), rows.as_cells(sum(terms, start=pt.constant(0.0)))


def _other_children(rows: NormalRows, rv: TensorVariable) -> list[str]:
    likelihood = {rows.rv.name, f"{rows.rv.name}_missing"}
    return [child.name for child in children(rows.model, rv) if child.name not in likelihood]


def _take_design(rows: NormalRows, terms: list[TensorVariable], rv: TensorVariable) -> Array | None:
    """If `rv` enters only as ``design @ rv``, remove that term and return the design."""
    using = [term for term in terms if rv in free_parents(rows.model, [term])]
    if len(using) != 1 or rv in free_parents(rows.model, [rows.covariance]):
        return None
    (term,), (n, q) = using, rows.Y.shape
    # One coefficient shared by several responses is not a row of coefficients.
    if rows.rv.ndim == 2 and rv.type.broadcastable[-1:] != (False,) and q > 1:
        return None
    product = matrix_product(term)
    if unwrap(term) is rv and rv.ndim == rows.rv.ndim - 1:
        design = np.ones((n, 1))
    elif product and product[1] is rv and rv.ndim == rows.rv.ndim:
        if free_parents(rows.model, [product[0]]):
            return None
        design = rows.constant(product[0])
    else:
        return None
    terms.remove(term)
    return design


def _noise_ratios(covariance: Array, prior_covariance: Array, n: int) -> Array:
    """The multiple of the prior's covariance that each row's noise has, (draws, n)."""
    ratios = covariance[..., 0, 0] / prior_covariance[:, None, 0, 0]
    sd = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))
    mismatch = np.abs(covariance - ratios[..., None, None] * prior_covariance[:, None])
    if not np.all(mismatch <= _ROUNDING * sd[..., None] * sd[..., None, :]):
        _refuse("their prior covariance is not a multiple of the noise covariance")
    return np.broadcast_to(ratios, (len(ratios), n))


def _check_rows_are_predictable(regression: LeaveOneOut, labels: list) -> None:
    if alone := [labels[i] for i in np.flatnonzero(regression.flat_leverage > 1 - _ROUNDING)]:
        raise ValueError(
            f"Rows {alone} cannot be left out: each alone determines the coefficient of a "
            "confounder, whose prior is flat. Drop the row or the confounder."
        )


def _completed(rows: NormalRows, fit: RegressionDraws, batch: slice) -> Array:
    """The responses with each draw's imputed cells. A row's own do not affect its prediction."""
    Y = np.repeat(rows.Y[None], batch.stop - batch.start, axis=0)
    if not rows.observed[rows.observed.any(axis=1)].all():
        Y[:, ~rows.observed] = fit.stacked(f"{rows.rv.name}_missing")[batch]
    return Y
