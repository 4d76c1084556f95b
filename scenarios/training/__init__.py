"""Trains the remedy policy on injected faults, and measures it on others."""
