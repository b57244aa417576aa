"""Positive hyperparameters, given as a number or as an unnamed PyMC distribution."""

import math
from numbers import Real
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.shape_utils import change_dist_size
from pymc.distributions.transforms import _default_transform
from pytensor.compile.mode import Mode
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RNGConsumerOp

from pymc_zoo.distributions.symbolic import as_float


def evaluate(expression: TensorVariable) -> np.ndarray:
    """Evaluate a small graph without compiling it."""
    return expression.eval(mode=Mode(linker="py", optimizer=None))


def check_positive(value: Any, argument: str) -> float:
    """Return a positive, finite number as a float, or raise an error that names the argument."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{argument} must be a positive number, but is {value!r}.")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{argument} must be positive and finite, but is {value}.")
    return float(value)


def check_positive_law(law: Any, argument: str) -> TensorVariable:
    """Return an unnamed, continuous, positive scalar distribution, or raise an error."""
    if not isinstance(getattr(getattr(law, "owner", None), "op", None), RNGConsumerOp) or law.name:
        raise TypeError(
            f"{argument} must be an unnamed distribution such as pm.Gamma.dist(2, 1), "
            f"but is {law!r}."
        )
    if law.ndim != 0:
        raise ValueError(f"{argument} must be a scalar distribution, but has {law.ndim} axes.")
    # The default transform is PyMC's only record of a support, and what keeps NUTS inside it.
    transform = _default_transform(law.owner.op, law)
    ends = as_float([-1e300, 1e300])
    with np.errstate(all="ignore"):
        if (
            transform is None
            or not evaluate(transform.backward(ends, *law.owner.inputs)).min() >= 0
        ):
            raise ValueError(
                f"{argument} must be a continuous distribution on positive values, "
                f"which {law.owner.op.name} with these parameters is not."
            )
    return law


def hyperparameter(name: str, value: Any, argument: str | None = None) -> float | TensorVariable:
    """Return a fixed positive number, or add a distribution to the current model under `name`.

    Examples
    --------
    >>> with pm.Model():
    ...     hyperparameter("tau", 0.1), hyperparameter("a", pm.Exponential.dist(1))
    (0.1, a)
    """
    if not isinstance(value, TensorVariable):
        return check_positive(value, argument or name)
    # Registering names a variable in place. A copy leaves the caller's free for the next model.
    copy = change_dist_size(check_positive_law(value, argument or name), ())
    return pm.modelcontext(None).register_rv(copy, name)
