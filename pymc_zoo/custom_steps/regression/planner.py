"""Deciding which variables of a regression have exact updates."""

from collections import Counter

import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_zoo.custom_steps.base import Plan
from pymc_zoo.custom_steps.graph import children, free_parents, parameters
from pymc_zoo.custom_steps.regression.structure import Regression, Variables, read_regressions

_TERMS = {
    "offset": "the mean, other than through one plain matrix product",
    "weights": "the noise variance, other than as a plain factor",
    "Y": "the observed values",
}


def plan_regressions(
    model: pm.Model, allowed: Variables, advise: bool = False
) -> tuple[list[Regression], Plan]:
    """The model's regressions, each with as many of the `allowed` variables as is exact.

    With `advise`, it also declines updates that are exact but would hold NUTS back.
    """
    declined: dict[TensorVariable, str] = {}
    if advise:
        unrestricted = _settle(model, model.free_RVs, declined)
        declined |= _better_together(model, unrestricted)
    regressions = _settle(model, allowed, declined)

    updates: dict[TensorVariable, str] = {}
    for regression in regressions:
        if regression.missing is not None and not (
            regression.coefficients and regression.missing in allowed
        ):
            declined[regression.missing] = "it is imputed only together with the coefficients"
        elif regression.missing is not None and children(model, regression.missing):
            declined[regression.missing] = "other variables read it"
        elif regression.missing is not None:
            updates[regression.missing] = "normal, given the observed cells of its row"
        updates |= _describe(regression)
        declined = _unmatched(model, regression) | declined
    return regressions, Plan(
        updates, {rv: why for rv, why in declined.items() if rv not in updates}
    )


def _better_together(model: pm.Model, regressions: list[Regression]) -> dict[TensorVariable, str]:
    """Non-centring helps NUTS only if it moves the coefficients and their variances at once."""
    moved = {rv for each in regressions for rv in each.moved}
    declined: dict[TensorVariable, str] = {}
    for B in (b.rv for each in regressions for b in each.blocks if b.rv in model.free_RVs):
        family = free_parents(model, [B, parameters(B)[0]])
        if left := ", ".join(sorted(rv.name for rv in family - moved)):
            declined |= dict.fromkeys(family & moved, f"it mixes better under NUTS, with {left}")
    return declined


def _settle(
    model: pm.Model, allowed: Variables, declined: dict[TensorVariable, str]
) -> list[Regression]:
    """Decline variables, and read the model again, until no objection is left."""
    while True:
        regressions = read_regressions(model, [rv for rv in allowed if rv not in declined])
        objections = {
            rv: why for each in regressions for rv, why in _objections(model, each).items()
        }
        if not objections:
            return regressions
        declined |= objections


def _objections(model: pm.Model, regression: Regression) -> dict[TensorVariable, str]:
    objections = {}
    moved, understood = regression.moved, regression.understood
    for key, expr in regression.opaque.items():
        for rv in free_parents(model, [expr]).intersection(moved):
            place = _TERMS.get(key, "another parameter of the regression, in an unknown form")
            objections[rv] = f"it enters {place}"
    for rv, roles in Counter(moved).items():
        if roles > 1:
            objections[rv] = "it plays two roles in the regression"
        for child in children(model, rv):
            if child not in understood:
                kind = "Potential" if child in model.potentials else child.owner.op.name
                objections[rv] = f"its child {child.name} ({kind}) is not conjugate to it"
    for law in regression.shared:
        if len({b.slope for b in regression.blocks if b.shared and b.shared.rv is law.rv}) > 1:
            objections[law.rv] = "it scales two blocks by different powers"
    return objections


def _describe(regression: Regression) -> dict[TensorVariable, str]:
    joint = bool(regression.coefficients)
    updates = dict.fromkeys(regression.coefficients, "matrix normal, in a block and row by row")
    updates |= dict.fromkeys(regression.flats, "integrated out, then drawn from its normal law")
    for block in regression.blocks:
        if block.local:
            how = "row, collapsed and exchange moves, and " if joint else ""
            updates[block.local.rv] = how + "its conditional given the coefficients"
    for law in regression.shared:
        how = "moving the light rows with it" if joint else "given the local variances"
        updates[law.rv] = f"slice sampling, {how}"
    if regression.covariance is not None:
        how = "with the coefficients integrated out" if joint else "given the coefficients"
        family = "inverse Wishart" if regression.covariance.ndim else "inverse gamma"
        updates[regression.covariance] = f"{family}, {how}"
    if regression.k is not None:
        updates[regression.k] = "gamma, given the covariance"
    return updates


def _unmatched(model: pm.Model, regression: Regression) -> dict[TensorVariable, str]:
    """Why variables that look as if they had a role were given none."""
    reasons = dict.fromkeys(
        free_parents(model, [regression.Sigma]),
        "the covariance is not itself an inverse Wishart or inverse gamma variable",
    )
    for block in regression.blocks:
        reasons |= dict.fromkeys(
            free_parents(model, parameters(block.rv)[:1]),
            "it is not a plain factor of the row variances with an elementwise prior on (0, inf)",
        )
        if block.rv in model.free_RVs:
            reasons[block.rv] = (
                "its likelihood is not normal with a multiple of its own covariance"
                if regression.likelihood is None
                else "it, or another block, does not enter the mean as a plain matrix product"
            )
    return reasons
