"""Priors that the model builders accept."""

from pymc_zoo.priors.langevin import CCPC, JCPD
from pymc_zoo.priors.local import (
    GDP,
    NEG,
    TPBN,
    Horseshoe,
    HorseshoePlus,
    Laplace,
    LocalPrior,
    StrawdermanBerger,
    StudentT,
)

__all__ = [
    "CCPC",
    "GDP",
    "JCPD",
    "NEG",
    "TPBN",
    "Horseshoe",
    "HorseshoePlus",
    "Laplace",
    "LocalPrior",
    "StrawdermanBerger",
    "StudentT",
]
