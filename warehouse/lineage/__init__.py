"""Column-level lineage from compiled SQL."""
