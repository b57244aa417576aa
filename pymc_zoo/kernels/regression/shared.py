"""Updates of a global scale given the coefficients, or given their whitened values.

Holding every v_j pins the scale through p prior terms; letting every v_j follow it pins the scale
through the strong signals. So the heavier rows are held, and the lighter ones follow.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_zoo.kernels.jit import Array, Indices, inner_kernel, kernel
from pymc_zoo.kernels.linalg import add_scaled, dot
from pymc_zoo.kernels.regression.design import fit_of_others
from pymc_zoo.kernels.regression.laws import log_prior, set_variance
from pymc_zoo.kernels.regression.state import Data, Scale, Scales, State


class _Target(NamedTuple):
    """The log density of a shift in the log scale, which stretches each sd that follows by r:

    log prior + the held rows' log priors + a log r + b r + c r^2 + d / r.
    """

    shared: Scale
    local: Scales
    held: Indices
    slope: float
    terms: tuple[float, float, float, float]


@inner_kernel
def _log_density(target: _Target, shift: float) -> float:
    a, b, c, d = target.terms
    drift = target.slope * shift
    r = math.exp(drift / 2)
    total = log_prior(target.shared, target.shared.log_v + shift) + a * drift / 2
    total += b * (r - 1) + c * (r**2 - 1) + d * (1 / r - 1)
    for j in target.held:
        total += log_prior(target.local[j], target.local[j].log_v - drift)
    return total


@inner_kernel
def _draw_shift(rng: np.random.Generator, target: _Target) -> float:
    """One slice-sampling step from 0 (Neal 2003, Annals of Statistics 31:705-767)."""
    level = _log_density(target, 0.0) - rng.standard_exponential()
    if not math.isfinite(level):
        raise FloatingPointError("the global scale has zero or undefined density")
    low = -rng.random()
    high = low + 1
    while _log_density(target, low) > level:
        low -= 1
    while _log_density(target, high) > level:
        high += 1
    while True:
        shift = low + (high - low) * rng.random()
        if _log_density(target, shift) >= level:
            return shift
        low, high = (shift, high) if shift < 0 else (low, shift)


@inner_kernel
def shift_shared(local: Scales, shared: Scales, group: int, shift: float, held: Indices) -> None:
    """Move a global scale, and with it the v of its rows outside `held` (ascending)."""
    set_variance(shared[group], shared[group].log_v + shift)
    passed, stretch = 0, 0.0
    for j in range(len(local)):
        row, is_held = local[j], passed < len(held) and held[passed] == j
        passed += is_held
        if row.group == group:
            row.origin += row.slope * shift
            if not is_held:
                stretch = stretch or math.exp(row.slope * shift / 2)
                row.log_v += row.slope * shift
                row.sd *= stretch


@kernel
def update_shared(
    rng: np.random.Generator, data: Data, state: State, group: int, grip: float
) -> None:
    """Hold each v_j with chance 1 - exp(-grip v_j); the others follow the scale with z_j fixed."""
    local = state.local
    held, fixed = np.empty(len(local), np.int64), np.empty(len(local), np.int64)
    held_count = fixed_count = 0
    slope = exposure = 0.0
    for j in range(len(local)):
        if local[j].group == group:
            slope = local[j].slope
            if grip * local[j].sd ** 2 < rng.standard_exponential():
                exposure += grip * local[j].sd ** 2
                continue
            held[held_count] = j
            held_count += 1
        fixed[fixed_count] = j
        fixed_count += 1
    fitted = fit_of_others(data, state, fixed[:fixed_count])
    energy = agreement = 0.0
    for c in range(len(fitted)):
        energy += dot(fitted[c], fitted[c])
        agreement += dot(fitted[c], state.residual[c])
    terms = (0.0, agreement + energy, -energy / 2 - exposure, 0.0)
    shift = _draw_shift(rng, _Target(state.shared[group], local, held[:held_count], slope, terms))
    shift_shared(local, state.shared, group, shift, fixed[:fixed_count])
    for c in range(len(fitted)):
        add_scaled(state.residual[c], -math.expm1(slope * shift / 2), fitted[c])


@inner_kernel
def update_laplace_rate(
    rng: np.random.Generator, local: Scales, shared: Scales, z: Array, every: Indices
) -> None:
    """The one global scale given B, whose rows have density rate^q exp(-rate |b|) without v.

    The update of v must follow.
    """
    penalty = 0.0
    for j in range(len(local)):
        penalty += math.sqrt(2 * dot(z[j], z[j]) * math.exp(local[j].log_v - local[j].origin))
    terms = (-float(z.size), 0.0, 0.0, -penalty)
    shift = _draw_shift(rng, _Target(shared[0], local, every[:0], local[0].slope, terms))
    shift_shared(local, shared, 0, shift, every)
