"""Reads what the detectors take, from the catalog and the warehouse."""
