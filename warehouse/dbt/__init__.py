"""Reading a dbt project from its files and artifacts."""
