"""Simulated and real data for the models.

The real sets need the extra ``pymc-zoo[data]``. Each is downloaded once from a fixed commit and
checked against its SHA-256 hash on every use. The environment variable ``PYMC_ZOO_DATA`` names the
cache folder; files already there under their upstream names are used without a network.
"""

from pymc_zoo.datasets.loaders import (
    FrameData,
    RegressionData,
    biscuit_dough,
    comets,
    vectorcardiogram,
    yeast,
)
from pymc_zoo.datasets.simulation import Simulation, simulate

__all__ = [
    "FrameData",
    "RegressionData",
    "Simulation",
    "biscuit_dough",
    "comets",
    "simulate",
    "vectorcardiogram",
    "yeast",
]
