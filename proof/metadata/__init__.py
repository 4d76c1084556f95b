"""Causes from the catalog's metadata alone. With no replay, they are `verified` and never `proven`."""
