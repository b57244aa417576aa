"""Read users' tables into named float arrays, and refuse those that give no proper posterior."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import linalg, sparse

from pymc_zoo.kernels.jit import Array

# A column is explained by others if they leave this share of its spread. It is just above the
# rounding of float32, and its square is near the limit of a float64 covariance matrix.
_EXACT = 1e-7
_ROUNDING = 4 * np.finfo(float).eps


@dataclass(frozen=True)
class RegressionData:
    """Checked data in their own units.

    Attributes
    ----------
    X, Y, Z : ndarray
        Predictors (n, p), responses (n, q) with NaN where missing, and confounders or None.
    intercept : bool
    coords : dict
        Labels of "predictor", and of "confounder" and "row" where the data have them.
    responses : list of str
    column_variance : ndarray
        What the prior divides by: the variances of X, or ones without standardising.
    standardized_variance : float
        The mean variance of the predictors after that division.
    response_variance : ndarray
    """

    X: Array
    Y: Array
    Z: Array | None
    intercept: bool
    coords: dict[str, list[str]]
    responses: list[str]
    column_variance: Array
    standardized_variance: float
    response_variance: Array

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.X.shape[0]

    @property
    def p(self) -> int:
        """The number of predictors."""
        return self.X.shape[1]

    @property
    def q(self) -> int:
        """The number of responses."""
        return self.Y.shape[1]


@dataclass(frozen=True)
class _Table:
    argument: str
    values: Array
    names: list[str]
    index: pd.Index | None

    def mention(self, columns: Any) -> str:
        """Name the columns that a mask or a list of positions picks, for an error message."""
        names = np.array(self.names, dtype=object)[columns]
        return f"{self.argument} column{'s' * (len(names) > 1)} {_listed(names)}"


def read_regression(
    X: Any,
    Y: Any,
    confounders: Any = None,
    *,
    intercept: bool = True,
    standardize: bool = True,
    one_response: bool = False,
) -> RegressionData:
    """Check the data of a regression.

    Parameters
    ----------
    X, Y, confounders : table
        Arrays, masked arrays, lists, dicts of columns, or pandas, polars or xarray objects. A
        vector is one column. Unnamed columns become x0, x1, ..., y0, ... and z0, ....
    intercept, standardize : bool
        As in the model builders.
    one_response : bool, default False
        Require a single response, and call it ``y`` in errors.

    Returns
    -------
    RegressionData

    Raises
    ------
    TypeError, ValueError
        Naming the argument, the columns and the cause.

    Examples
    --------
    >>> read_regression({"dose": [1, 2, 3, 4]}, [1, 0, 4, 2]).coords
    {'predictor': ['dose']}
    """
    for argument, flag in (("intercept", intercept), ("standardize", standardize)):
        if not isinstance(flag, bool | np.bool_):
            raise TypeError(f"{argument} must be True or False, but is {flag!r}.")
    x = _read(X, "X", "x")
    y = _read(Y, "y" if one_response else "Y", "y", allow_missing=True)
    z = None if confounders is None else _read(confounders, "confounders", "z")
    rows = _align_rows([x, y] if z is None else [x, y, z])
    if one_response and len(y.names) > 1:
        raise ValueError(f"y must be one column, but has {len(y.names)}. For several, use mbsp.")
    _check_identified(x, y, z or _Table("confounders", x.values[:, :0], [], None), intercept)

    coords = {"predictor": x.names}
    if z is not None:
        coords["confounder"] = z.names
    if rows is not None:
        coords["row"] = rows
    variance = _variance(x, intercept)
    column_variance = variance if standardize else np.ones_like(variance)
    return RegressionData(
        X=x.values,
        Y=y.values,
        Z=None if z is None else z.values,
        intercept=bool(intercept),
        coords=coords,
        responses=y.names,
        column_variance=column_variance,
        standardized_variance=float(np.mean(variance / column_variance)),
        response_variance=_variance(y, intercept),
    )


def match_columns(table: Any, names: Sequence[str], argument: str) -> Array:
    """Arrange new data in the column order of a fit.

    Parameters
    ----------
    table : table
        Named columns are matched by name, and extra ones are ignored. Unnamed columns are matched
        by position. A vector, a Series or a dict of numbers is one row, unless the fit has one
        column.
    names : sequence of str
        The fitted columns.
    argument : str
        What to call the table in errors.

    Returns
    -------
    ndarray of shape (rows, len(names))

    Examples
    --------
    >>> match_columns({"b": 2, "a": 1}, ["a", "b"], "X_new")
    array([[1., 2.]])
    """
    names = [str(name) for name in names]
    frame = _as_frame(table, argument)
    if isinstance(frame, pd.Series):
        is_row = len(names) > 1 or names[0] in map(str, frame.index)
        frame = frame.to_frame().T if is_row else frame.to_frame(names[0])
    labels = [str(label) for label in frame.columns]
    present, wanted = set(labels), set(names)
    # The labels 0, 1, ... are no names, unless the fit knew its columns by them.
    if not _is_positional(frame.columns) or (_is_pandas(table) and wanted <= present):
        if absent := [name for name in names if name not in present]:
            raise ValueError(
                f"{argument} lacks the fitted columns {_listed(absent)}; it has {_listed(labels)}. "
                "To match columns by position, pass an array."
            )
        _refuse_duplicates([label for label in labels if label in wanted], argument)
        position = {label: i for i, label in enumerate(labels)}
        frame = frame.iloc[:, [position[name] for name in names]]
    elif frame.shape[1] != len(names):
        raise ValueError(f"{argument} has {frame.shape[1]} columns, but the fit has {len(names)}.")
    return _to_floats(frame, names, argument, allow_missing=False)


def read_covariance_df(df: Any, q: int) -> float:
    """Check the degrees of freedom of a q x q inverse Wishart; None means q + 2."""
    if df is None:
        return q + 2.0
    value = _as_numbers(df, "covariance_df")
    if value.ndim > 0 or not value > q - 1:
        raise ValueError(f"covariance_df must be a number above q - 1 = {q - 1}, but is {df}.")
    return float(value)


def read_covariance_scale(scale: Any, q: int) -> Array:
    """Expand a number, a diagonal or a matrix into a q x q positive definite matrix."""
    matrix = _as_numbers(scale, "covariance_scale")
    if matrix.shape not in {(), (q,), (q, q)}:
        raise ValueError(
            f"covariance_scale must be a number or have shape ({q},) or ({q}, {q}), "
            f"but has shape {matrix.shape}."
        )
    if matrix.ndim < 2:
        matrix = matrix * np.eye(q)
    if (np.diag(matrix) > 0).all():
        scales = np.sqrt(np.diag(matrix))
        correlation = matrix / np.outer(scales, scales)
        if np.allclose(correlation, correlation.T) and linalg.eigvalsh(correlation)[0] > _ROUNDING:
            return (matrix + matrix.T) / 2
    raise ValueError("covariance_scale must be symmetric and positive definite.")


def read_pair(pair: Any, argument: str, allow_zero: bool = False) -> tuple[float, float]:
    """Check the two parameters of a gamma or inverse gamma prior."""
    values = _as_numbers(pair, argument)
    if values.shape != (2,) or values.min() < 0 or (values.min() == 0 and not allow_zero):
        raise ValueError(
            f"{argument} must be a pair of {'non-negative' if allow_zero else 'positive'} numbers "
            f"or an unnamed PyMC distribution, but is {pair!r}."
        )
    return float(values[0]), float(values[1])


def _as_numbers(value: Any, argument: str) -> Array:
    try:
        numbers = np.asarray(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{argument} must be numeric, but is {value!r}.") from error
    if not np.isfinite(numbers).all():
        raise ValueError(f"{argument} must be finite, but is {value!r}.")
    return numbers


def _listed(items: Iterable[Any], limit: int = 5) -> str:
    shown = [repr(item) for item in items]
    return ", ".join(shown[:limit]) + f" and {len(shown) - limit} more" * (len(shown) > limit)


# Reading one table


def _read(table: Any, argument: str, prefix: str, allow_missing: bool = False) -> _Table:
    frame = _as_frame(table, argument)
    if isinstance(frame, pd.Series):
        frame = frame.to_frame()
    unnamed = _is_positional(frame.columns)
    names = [f"{prefix}{label}" if unnamed else str(label) for label in frame.columns]
    _refuse_duplicates(names, argument)
    values = _to_floats(frame, names, argument, allow_missing)
    # The index that pandas gives an array says nothing about its rows.
    is_indexed = _is_pandas(table) or not _is_positional(frame.index)
    return _Table(argument, values, names, frame.index if is_indexed else None)


def _as_frame(table: Any, argument: str) -> pd.DataFrame | pd.Series:
    """Convert any container to pandas, keeping its labels and leaving its cells unchecked."""
    if _is_pandas(table):
        return table
    try:
        if isinstance(table, xr.Dataset):
            table = table.to_dataarray().T
        if isinstance(table, xr.DataArray) and table.ndim in (1, 2):
            frame = table.to_pandas()
            return frame.rename(table.name) if table.ndim == 1 else frame
        if type(table).__module__.partition(".")[0] == "polars":
            # Its own to_pandas needs pyarrow.
            if not hasattr(table, "columns"):
                return pd.Series(table.to_numpy(), name=table.name or None)
            return pd.DataFrame({column.name: column.to_numpy() for column in table})
        if isinstance(table, Mapping):
            is_row = all(np.ndim(cell) == 0 for cell in table.values())
            return pd.DataFrame([table] if is_row else dict(table))
        if isinstance(table, list | tuple) and table and isinstance(table[0], Mapping | pd.Series):
            return pd.DataFrame(list(table))
        array = np.atleast_1d(table.toarray() if sparse.issparse(table) else table)
    except ValueError as error:
        raise ValueError(f"{argument} is not a rectangular table: {error}") from error
    if array.ndim > 2:
        raise ValueError(f"{argument} must have one or two dimensions, but has {array.ndim}.")
    if array.dtype.kind in "US":
        # NumPy turns every cell of a mixed list to text, which would hide the guilty column.
        array = np.array(table, dtype=object, ndmin=1)
    return pd.Series(array) if array.ndim == 1 and not array.dtype.names else pd.DataFrame(array)


def _is_positional(labels: pd.Index) -> bool:
    return labels.dtype.kind in "iu" and labels.equals(pd.RangeIndex(len(labels)))


def _is_pandas(table: Any) -> bool:
    return isinstance(table, pd.DataFrame | pd.Series)


def _refuse_duplicates(names: list[str], argument: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{argument} has duplicate column names: {_listed(repeated)}.")


def _to_floats(frame: pd.DataFrame, names: list[str], argument: str, allow_missing: bool) -> Array:
    if frame.size == 0:
        raise ValueError(f"{argument} is empty: it has shape {frame.shape}.")
    frame = frame.infer_objects()
    suspects = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "biuf"]
    if guilty := [names[j] for j in suspects if not _holds_numbers(frame.iloc[:, j])]:
        raise TypeError(
            f"{argument} has columns that are not real numbers: {_listed(guilty)}. "
            "Code categories and text as numbers, for example with pandas.get_dummies."
        )
    if suspects:
        frame = frame.astype(object).where(frame.notna(), np.nan)
    values = np.array(frame.to_numpy(dtype=float, na_value=np.nan), order="C")
    bad = np.isinf(values) if allow_missing else ~np.isfinite(values)
    if bad.any():
        columns = _Table(argument, values, names, None).mention(bad.any(axis=0))
        raise ValueError(
            f"Found {'infinite' if allow_missing else 'NaN or infinite'} values in "
            f"{columns}, first in row {frame.index[bad.any(axis=1)][0]}."
        )
    return values


def _holds_numbers(column: pd.Series) -> bool:
    return column.dtype == object and all(
        isinstance(cell, Real | Decimal | np.bool_) for cell in column.dropna()
    )


def _align_rows(tables: list[_Table]) -> list[str] | None:
    """Check that the tables describe the same rows, and return their labels if they are usable."""
    first = tables[0]
    for table in tables[1:]:
        if len(table.values) != len(first.values):
            raise ValueError(
                f"{first.argument} has {len(first.values)} rows, "
                f"but {table.argument} has {len(table.values)}."
            )
    indexes = {table.argument: table.index for table in tables if table.index is not None}
    if not indexes:
        return None
    (owner, index), *others = indexes.items()
    for argument, other in others:
        if not index.equals(other):
            raise ValueError(
                f"The indexes of {owner} and {argument} differ, so their rows may not match. "
                "Align them, or pass arrays to match rows by position."
            )
    labels = [str(label) for label in index]
    return None if _is_positional(index) or len(set(labels)) < len(labels) else labels


# Checking that the posterior is proper


def _variance(table: _Table, intercept: bool) -> Array:
    return np.nanmean(_centred(table.values, intercept) ** 2, axis=0)


def _centred(values: Array, intercept: bool) -> Array:
    if not intercept:
        return values
    # The first shift makes a constant column exactly zero, and keeps the mean accurate.
    shifted = values - np.fmax.reduce(values, axis=0)
    shifted -= np.nanmean(shifted, axis=0)
    return shifted


def _norms(values: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->j", values, values))


def _in_tolerances(values: Array, intercept: bool) -> Array:
    """Centre the columns, and scale them so that a residual of norm below 1 counts as zero."""
    centred = _centred(values, intercept)
    tolerance = _EXACT * _norms(centred) + _ROUNDING * _norms(values)
    return centred / np.where(tolerance > 0, tolerance, 1)


def _span(columns: Array) -> Array:
    """Return an orthonormal basis for columns that are measured in tolerances."""
    basis, triangle, _ = linalg.qr(columns, mode="economic", pivoting=True)
    return basis[:, np.abs(np.diag(triangle)) > 1]


def _remove(basis: Array, columns: Array) -> Array:
    return columns - basis @ (basis.T @ columns) if basis.size else columns


def _dependent(columns: Array) -> np.ndarray:
    """Mark the columns, measured in tolerances, that take part in an exact linear relation."""
    _, singular_values, directions = linalg.svd(columns, full_matrices=False)
    return _norms(directions[singular_values < 1]) > 1e-3


def _check_identified(x: _Table, y: _Table, z: _Table, intercept: bool) -> None:
    flat_terms = intercept + len(z.names)
    needed = max(flat_terms + 1, 2)
    if len(x.values) < needed:
        raise ValueError(
            f"X has too few rows: {len(x.values)}, where the intercept, the confounders and the "
            f"noise need {needed}."
        )
    observed = ~np.isnan(y.values)
    if (short := observed.sum(axis=0) < needed).any():
        raise ValueError(f"Too few observed values in {y.mention(short)}: {needed} are needed.")

    for table in (x, y, z):
        size = np.fmax.reduce(np.abs(table.values), axis=0)
        if (extreme := (size > 1e100) | ((size > 0) & (size < 1e-100))).any():
            raise ValueError(f"Rescale {table.mention(extreme)}: too large or small to square.")

    _check_varies(x, slice(None), slice(None), z, intercept)
    complete = observed.all(axis=0)
    _check_varies(y, slice(None), complete, z, intercept)
    for j in np.flatnonzero(~complete):
        _check_varies(y, observed[:, j], [j], z, intercept)
        _check_noisy(x, y, z, np.array([j]), intercept)
    _check_noisy(x, y, z, np.arange(len(y.names)), intercept)
    if not complete.all():
        # Scattered gaps can leave too few complete rows to reveal even a duplicate.
        correlation = pd.DataFrame(y.values).corr(min_periods=len(y.names) + 1).to_numpy()
        for pair in np.argwhere(np.triu(np.abs(correlation), 1) > 1 - _EXACT):
            _check_noisy(x, y, z, pair, intercept)


def _check_varies(table: _Table, rows: Any, columns: Any, z: _Table, intercept: bool) -> None:
    """Refuse dependent confounders, and columns that the intercept and confounders explain."""
    confounders = _in_tolerances(z.values[rows], intercept)
    if (dependent := _dependent(confounders)).any():
        where = "" if isinstance(rows, slice) else f" where {table.mention(columns)} is observed"
        raise ValueError(
            f"The coefficients of {z.mention(dependent)} are not identified{where}: the "
            "confounders, with any intercept, are constant or linearly dependent. Drop one."
        )
    positions = np.arange(len(table.names))[columns]
    values = _in_tolerances(table.values[rows][:, columns], intercept)
    if (constant := _norms(values) < 1).any():
        raise ValueError(f"Drop the constant {table.mention(positions[constant])}.")
    if (explained := _norms(_remove(_span(confounders), values)) < 1).any():
        raise ValueError(
            f"Drop {table.mention(positions[explained])}, which the confounders and any "
            "intercept explain exactly."
        )


def _check_noisy(x: _Table, y: _Table, z: _Table, responses: np.ndarray, intercept: bool) -> None:
    """Refuse responses with a noiseless combination, towards which Sigma would collapse."""
    rows = np.flatnonzero(~np.isnan(y.values[:, responses]).any(axis=1))
    for regressors, cause in (([z], "collinear"), ([z, x], "fitted by X")):
        width = intercept + sum(len(table.names) for table in regressors)
        if len(rows) <= width:
            return
        # A relation among all rows holds among some, so a few rows usually settle the matter.
        stride = len(rows) // (2 * (width + len(responses)) + 20)
        for some in [rows[::stride], rows] if stride > 1 else [rows]:
            design = np.hstack([table.values[some] for table in regressors])
            basis = _span(_in_tolerances(design, intercept))
            residuals = _remove(basis, _in_tolerances(y.values[some][:, responses], intercept))
            can_tell = len(some) - intercept - basis.shape[1] >= len(responses)
            guilty = responses[_dependent(residuals) if can_tell else _norms(residuals) < 1]
            if guilty.size == 0:
                break
        if guilty.size == 0:
            continue
        if (~np.isnan(y.values[:, guilty]).any(axis=1)).sum() > len(rows):
            # Other responses hid rows that may break the relation.
            return _check_noisy(x, y, z, guilty, intercept)
        raise ValueError(
            f"{y.mention(guilty)} {'are' if guilty.size > 1 else 'is'} exactly {cause}, "
            "which leaves no noise to estimate. Drop a redundant column."
        )
