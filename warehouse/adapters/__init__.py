"""One file for each kind of warehouse, named as dbt names it. Each has an `ADAPTER`."""
