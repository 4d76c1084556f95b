"""From a dbt run, an assertion or a report to the checks of a case."""
