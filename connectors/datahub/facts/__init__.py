"""The catalog's metadata as plain types: the check behind an alarm, and what lies upstream of it."""

from rootcase.connectors.datahub.facts.alarms import (
    broken_consumers,
    describe_assertion,
    describe_dbt_test,
    describe_run,
)
from rootcase.connectors.datahub.facts.series import recent_runs
from rootcase.connectors.datahub.facts.upstream import gather

__all__ = [
    "broken_consumers",
    "describe_assertion",
    "describe_dbt_test",
    "describe_run",
    "gather",
    "recent_runs",
]
