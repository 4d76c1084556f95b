"""The stored types, which every layer shares."""
