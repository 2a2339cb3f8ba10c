"""What Prometheus scrapes: all replicas' requests, and each model's health."""
