"""The block: Sigma with the heavy rows of B integrated out, then those rows."""

import math

import numpy as np

from pymc_zoo.kernels.jit import Array, kernel
from pymc_zoo.kernels.linalg import (
    add_scaled,
    inner_products,
    log_determinant,
    solve_columns,
    solve_rows,
)
from pymc_zoo.kernels.regression.covariance import draw_factor, posterior_root
from pymc_zoo.kernels.regression.design import column_gram, columns, fit_of_others, whiten_responses
from pymc_zoo.kernels.regression.laws import log_prior
from pymc_zoo.kernels.regression.ridge import (
    Ridge,
    draw_ridge,
    factorise,
    ridge_scatter,
    subtract_fit,
    wide_gram,
)
from pymc_zoo.kernels.regression.shared import shift_shared
from pymc_zoo.kernels.regression.state import Data, Moves, State


@kernel
def _log_marginal(data: Data, state: State, ridge: Ridge, free_covariance: bool) -> float:
    """log p(Y | v), with all of B integrated out, and Sigma too if it is free."""
    q, scatter = len(data.Y), ridge_scatter(ridge, data.Y)[0]
    if free_covariance:
        misfit = (data.df + data.rows) * log_determinant(posterior_root(data, state.k, scatter))
    else:
        solve_columns(state.factor, scatter)
        solve_rows(state.factor, scatter)
        misfit = 0.0
        for c in range(q):
            misfit += scatter[c, c]
    return -(q * log_determinant(ridge.factor) + misfit) / 2


@kernel
def _rescale(
    rng: np.random.Generator, data: Data, state: State, moves: Moves, ridge: Ridge, products: Array
) -> Ridge:
    """Metropolis steps on the one global scale, stretching every v with it."""
    shared, slope, sd = state.shared[0], state.local[0].slope, ridge.sd
    shift = 0.0
    held = _log_marginal(data, state, ridge, moves.covariance) + log_prior(shared, shared.log_v)
    for _ in range(moves.marginal):
        # Steps of nearly fixed length beat Gaussian ones (Yang and Rodriguez 2013, PNAS 110).
        length = moves.marginal_step * (1 + 0.3 * rng.standard_normal())
        trial = shift + (length if rng.random() < 0.5 else -length)
        other = factorise(ridge.X, sd, products, math.exp(slope * trial / 2))
        weight = _log_marginal(data, state, other, moves.covariance)
        weight += log_prior(shared, shared.log_v + trial)
        if weight - held > -rng.standard_exponential():
            held, shift, ridge = weight, trial, other
    shift_shared(state.local, state.shared, 0, shift, np.zeros(0, np.int64))
    return ridge


@kernel
def update_block(rng: np.random.Generator, data: Data, state: State, moves: Moves) -> None:
    """Draw the block given the light rows' z. Which rows are heavy depends on v alone."""
    members, sd, size = np.empty(len(data.X), np.int64), np.empty(len(data.X)), 0
    for j in range(len(data.X)):
        if moves.block_all or state.local[j].sd ** 2 > moves.heavy:
            members[size], sd[size] = j, state.local[j].sd
            size += 1
    members, sd = members[:size], sd[:size]
    X, light_fit = columns(data.X, members), fit_of_others(data, state, members)
    products = column_gram(data.gram, X, members) if size <= X.shape[1] else wide_gram(X, sd)
    ridge = factorise(X, sd, products, 1.0)

    if moves.marginal:
        ridge = _rescale(rng, data, state, moves, ridge, products)
    if moves.covariance and moves.blocked:
        # Holding z, not B, for the light rows keeps p out of Sigma's degrees of freedom.
        scatter, solved = ridge_scatter(ridge, data.Y)
        root = posterior_root(data, state.k, scatter)
        draw_factor(rng, state.factor, data.df + data.rows, root, inner_products(light_fit, solved))

    whiten_responses(data, state)
    for c in range(len(light_fit)):
        add_scaled(state.residual[c], -1.0, light_fit[c])
    z = draw_ridge(rng, ridge, state.residual)
    subtract_fit(ridge, z, state.residual)
    for k in range(size):
        for c in range(len(z)):
            state.z[members[k], c] = z[c, k]
