"""Priors that the model builders accept."""
