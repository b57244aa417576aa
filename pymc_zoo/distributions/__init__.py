"""PyMC distributions, PyTensor Ops and transforms."""
