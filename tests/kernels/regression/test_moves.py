"""A joint-distribution test of every move."""

import pytest

from pymc_zoo.kernels.regression.state import Moves
from tests.joint_regression import LAWS, Joint

OFF = Moves(heavy=2.0, faint=1.0, marginal_follow=0.4, marginal_grip=1.0)
BLOCK = OFF._replace(coefficients=True)
HEAVY_BLOCK = BLOCK._replace(block_all=False)
PAPER = BLOCK._replace(covariance=True, covariance_scale=True, local=True, shared=True)
FUSED = PAPER._replace(blocked=True, rows=1, collapsed=True, exchange=3, block_all=False)
MOVES = {
    "coefficients": BLOCK,
    "heavy rows": HEAVY_BLOCK,
    "covariance": OFF._replace(covariance=True),
    "covariance scale": OFF._replace(covariance_scale=True),
    "covariance in the block": BLOCK._replace(covariance=True, blocked=True),
    "covariance with light rows held": HEAVY_BLOCK._replace(covariance=True, blocked=True),
    "local": OFF._replace(local=True),
    "rows": OFF._replace(rows=1),
    "collapsed": HEAVY_BLOCK._replace(collapsed=True),
    "exchange": HEAVY_BLOCK._replace(collapsed=True, exchange=3),
    "global, all held": OFF._replace(shared=True),
    "global, light rows following": OFF._replace(shared=True, rows=1),
    "global, marginal": BLOCK._replace(marginal=2),
    "global, marginal over Sigma": BLOCK._replace(
        marginal=2, covariance=True, covariance_scale=True, blocked=True
    ),
    "antithetic block": BLOCK._replace(antithetic=True, covariance=True, blocked=True),
    "paper's sweep": PAPER,
    "fused sweep": FUSED,
    "fused sweep, dense": FUSED._replace(block_all=True, marginal=1),
}
SHAPES = {"tall": Joint(8, 3), "wide": Joint(3, 7, duplicates=True, stored_gram=False)}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("move", MOVES)
def test_move_keeps_the_joint_law(move, shape):
    assert SHAPES[shape].drift(MOVES[move]) < 1


@pytest.mark.parametrize("moves", [PAPER, FUSED], ids=["paper", "fused"])
@pytest.mark.parametrize("law", [law for law in LAWS if law != "tpbn"])
def test_every_law_keeps_the_joint_law(law, moves):
    assert Joint(4, 6, law=law, duplicates=True).drift(moves) < 1


def test_passing_over_a_crowded_working_set():
    assert SHAPES["wide"].drift(MOVES["exchange"]._replace(crowd=4)) < 1


@pytest.mark.parametrize("q", [1, 6])
def test_fused_sweep_with_one_or_many_responses(q):
    assert Joint(4, 6, q=q, law="horseshoe").drift(FUSED) < 1


@pytest.mark.parametrize("shape", [(8, 3), (3, 7)])
def test_laplace_rate(shape):
    moves = BLOCK._replace(local=True, laplace=True, covariance=True, blocked=True)
    assert Joint(*shape, law="laplace").drift(moves) < 1


@pytest.mark.parametrize("moves", [PAPER, FUSED], ids=["paper", "fused"])
def test_the_printed_shape_of_zeta_is_caught(moves):
    def drop_u(local):  # The kernels give zeta the shape a + u, so this makes it a.
        local["shape"][:, 1] -= local["shape"][:, 0]

    assert SHAPES["tall"].drift(moves, drop_u) > 1
