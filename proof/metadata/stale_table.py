"""A table that went without an update for longer than its freshness assertion allows."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile

from rootcase.cases.models.catalog_facts import Activity, Facts
from rootcase.proof.metadata.suspect import Suspect, Window, off_path, span, when


def detect(facts: Facts, window: Window) -> Iterator[Suspect]:
    for asset, activity in facts.activity.items():
        sla, assertion = min(
            ((it.sla, it) for it in facts.assertions if it.asset == asset and it.sla),
            key=lambda pair: pair[0],
        )
        last = _last_update(activity, window.failed, sla)
        if last is None or last[0] + sla >= window.failed:
            continue
        (updated, shown_by), name = last, facts.name(asset)
        # Not every source reports its writes, and a run of the assertion has looked at the table itself.
        fresh = [it.at for it in assertion.results if it.passed and updated + sla < it.at <= window.failed]
        yield Suspect(
            asset=asset,
            kind="stale_table",
            suspicion=f"{name} gone stale",
            summary=f"{name} is stale: it was last updated at {when(updated)}, and its SLA is {span(sla)}.",
            history=f"Its {shown_by} show no update since, so it was overdue from {when(updated + sla)}.",
            next_step=f"Restart what loads {name}, then rebuild what lies below it.",
            objection=off_path(facts, asset) or window.objection(updated + sla, max(fresh, default=None)),
        )


def _last_update(activity: Activity, at: datetime, sla: timedelta) -> tuple[datetime, str] | None:
    counts = [(seen, rows) for seen, rows in activity.row_counts if seen <= at]
    level = [seen for seen, _ in takewhile(lambda count: count[1] == counts[-1][1], reversed(counts))]
    if writes := [written for written in activity.writes if written <= at]:
        # The row count may have moved with no operation on record.
        moved = counts[-len(level) - 1][0] if len(level) < len(counts) else None
        return (level[-1], "profiles") if moved and moved > writes[-1] else (writes[-1], "operations")
    # A table whose row count never moved may be rewritten in place.
    if level and len(level) < len(counts) and level[0] - level[-1] > sla:
        return level[-1], "profiles"
    return None
