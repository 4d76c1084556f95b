"""Post-mortems, as DataHub Documents."""
