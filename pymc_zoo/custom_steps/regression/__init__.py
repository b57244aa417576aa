"""The step methods of the shrinkage regression."""
