"""Promoted invariants, run by Great Expectations."""
