"""A seeded run of many incidents under faults, and its audit. See docs/accuracy.md."""
