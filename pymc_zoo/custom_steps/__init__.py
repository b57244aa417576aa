"""PyMC step methods, and the planner that matches them to a model."""
