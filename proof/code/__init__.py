"""Earlier versions of a project's code, and the SQL that they compile to."""
