"""Sends what the catalog and the notifiers are owed."""
