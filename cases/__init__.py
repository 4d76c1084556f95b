"""The types that every layer shares, and their store."""
