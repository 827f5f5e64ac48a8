"""Google Cloud workload identity."""
