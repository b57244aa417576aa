"""Pictures of fits and priors. Each function returns Matplotlib axes and shows nothing itself."""

from pymc_zoo.plots.coefficients import forest, heatmap, profiles
from pymc_zoo.plots.priors import shrinkage
from pymc_zoo.plots.stiefel import sphere
from pymc_zoo.plots.variational import grid, marginals

__all__ = ["forest", "grid", "heatmap", "marginals", "profiles", "shrinkage", "sphere"]
