"""Builds SQL, and takes apart the SQL that others wrote."""
