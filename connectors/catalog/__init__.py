"""The catalog: DataHub's aspects, and where they go."""
