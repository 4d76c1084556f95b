"""`rootcase serve`: the console, the webhooks, and the watch on dbt."""
