"""The catalog's lineage."""
