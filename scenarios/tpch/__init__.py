"""A wholesaler's dbt project over TPC-H, the evaluation's second project."""
