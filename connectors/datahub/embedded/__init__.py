"""The catalog that needs no server."""
