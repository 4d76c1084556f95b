"""An assertion that is failing now on a table that feeds a model."""

from collections import defaultdict
from collections.abc import Iterator

from rootcase.cases.models.alarm import Alarm
from rootcase.cases.wording import listed
from rootcase.patrolling.facts import Estate
from rootcase.proof.metadata.suspect import when


def of_models(estate: Estate) -> Iterator[Alarm]:
    """Assertions on one column are one alarm, since siblings and tools often repeat a rule."""
    groups = defaultdict(list)
    for each in estate.failing:
        groups[each.asset, (each.column or "").lower()].append(each)
    for (asset, column), failing in groups.items():
        first = min(failing, key=lambda each: (each.freshness, each.invariant is None, each.since))
        names = listed(sorted({each.name for each in failing}))
        last = max(each.last for each in failing)
        where = f" on {first.column}" if column not in names.lower() else ""
        yield Alarm(
            detector="upstream_quality",
            origin=asset,
            column=first.column,
            kind="stale_table" if first.freshness else "failed_assertion",
            summary=f"{estate.name(asset)} fails {names}{where}, last at {when(last)}.",
            next_step=f"Correct what {names} finds in {estate.name(asset)}, then rebuild what lies below it.",
            severity="high" if not column or (asset, column) in estate.inputs else "medium",
            models=estate.reach(asset),
            invariant=first.invariant,
            assertion=first.urn,
            since=min(each.since for each in failing),
            figures={"assertions": len(failing)},
        )
