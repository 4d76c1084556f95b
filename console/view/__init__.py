"""All that the incident page shows, from a stored case."""
