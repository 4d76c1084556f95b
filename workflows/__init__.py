"""Deterministic orchestration, and the client that starts and signals it."""
