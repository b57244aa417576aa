"""Compiled numerics. Nothing here imports PyMC."""
