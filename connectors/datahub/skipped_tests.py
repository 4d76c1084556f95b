"""Tells a skipped dbt test from a failed one. Some releases of dbt ingestion report both as FAILURE."""

_SKIPPED = ({"message": ""}, {"message": "Skipping due to fail_fast"})


def was_skipped(native_results: object) -> bool:
    """The status is not passed on, but a test that ran has a count of failures or dbt's words for it."""
    return native_results in _SKIPPED
