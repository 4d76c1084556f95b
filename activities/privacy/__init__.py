"""Applies PII marks: before any query, before a write-up leaves, and to what is stored."""
