"""Sources, fits on Ray, and the MLflow registry."""
