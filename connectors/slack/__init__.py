"""Slack: one card for each case, and its thread."""
