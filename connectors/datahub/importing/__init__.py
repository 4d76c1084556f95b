"""Loads DataHub metadata files."""
