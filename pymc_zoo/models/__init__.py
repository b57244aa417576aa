"""Model builders. Each returns a ``pm.Model``."""
