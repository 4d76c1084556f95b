"""Plants seeded faults in a copy of a dbt project. It knows nothing of how they are found."""
