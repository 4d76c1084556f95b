"""Reproducible incidents on the demo warehouse."""
