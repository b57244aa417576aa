"""The moves of the shrinkage regression. docs/samplers.md derives them."""
