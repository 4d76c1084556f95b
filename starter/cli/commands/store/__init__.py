"""Move the case store to PostgreSQL."""
