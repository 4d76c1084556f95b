"""The databases that can hold the store."""
