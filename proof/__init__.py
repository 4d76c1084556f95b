"""The proof engine: invariants, tracing, repair and replay."""
