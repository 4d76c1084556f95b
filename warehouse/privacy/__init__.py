"""Decides which values may leave the warehouse, and masks the rest."""
