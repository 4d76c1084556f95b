"""Reading a warehouse and its dbt project."""
