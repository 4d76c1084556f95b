"""The catalog on a DataHub server."""
