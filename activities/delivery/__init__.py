"""Sends what the catalog, Slack and GitHub are owed."""
