"""NUTS on a PyMC model whose likelihood is a kernel. Only fitting imports this package."""
