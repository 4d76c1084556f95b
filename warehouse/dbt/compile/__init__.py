"""A node's compiled SQL: from dbt's files, from its Jinja, or from a run of dbt on a copy."""
