"""Bayesian models from the literature, with exact and fast samplers for PyMC."""
