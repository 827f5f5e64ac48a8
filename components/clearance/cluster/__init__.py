"""The connection to a cluster, reads, ownership and writes."""
