"""Rootcase finds and proves the cause of a failed data check."""
