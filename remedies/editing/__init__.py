"""Edits a dbt project's files as a person would."""
