"""Publishes a dbt project."""
