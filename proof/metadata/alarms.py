"""An alarm as a check and as a cause, and when it is the same break as another case's."""

import hashlib
from collections.abc import Sequence
from datetime import datetime

from rootcase.cases.models.alarm import Alarm
from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Cause, Check, Finding
from rootcase.cases.wording import label
from rootcase.proof.metadata.causes import CAVEAT
from rootcase.proof.metadata.suspect import when

MEASURED = "The warehouse shows the violation, but no repair settles it."
_KINDS: dict[str, tuple[str, ...]] = {
    "schema_drift": ("dropped_column", "renamed_column", "retyped_column", "dropped", "renamed", "retyped"),
    "upstream_quality": ("failed_assertion",),
    "skew": (
        *("skew", "category", "format", "nulls", "out_of_range", "scale", "sign"),
        *("offset", "swapped", "wrong_values", "moved", "changed_value"),
    ),
    "governance": ("governance",),
    "freshness": ("stale_table", "missing_rows"),
    "volume": ("volume",),
}
"""The kinds of cause that each detector is a sign of. The first is its own."""
_BY_DIRECTION = {
    "volume_drop": ("missing_rows", "moved"),
    "volume_surge": ("duplicates", "conflicting_rows", "history_rows", "fan_out", "moved"),
}


def check_for(alarm: Alarm, at: datetime) -> Check:
    place = ".".join(filter(None, (label(alarm.node or alarm.origin), alarm.column)))
    digest = hashlib.sha256(alarm.key.encode()).hexdigest()[:10]
    return Check(
        id=f"patrol.{alarm.detector}.{digest}",
        kind="patrol",
        name=f"the {alarm.detector.replace('_', ' ')} patrol of {place}",
        assets=[alarm.node or alarm.origin],
        invariant=alarm.invariant,
        at=at,
        column=alarm.column,
    )


def cause_of(alarm: Alarm, case: Case) -> Cause:
    """Never more than `verified`: only the engine's replays prove."""
    asset = alarm.node or alarm.origin
    rule = next((check.invariant for check in case.checks if check.id == alarm.check), None)
    measured = any(found.check == alarm.check and found.failing_rows for found in case.evidence)
    # A rule about the schema fails by raising an error. Any other that does is unfit to promote.
    if alarm.detector != "schema_drift" and any(it.check == alarm.check and it.error for it in case.evidence):
        rule = None
    return Cause(
        asset=asset,
        column=alarm.column,
        kind=alarm.kind or _KINDS.get(alarm.detector, [alarm.detector])[0],
        grade="verified",
        summary=alarm.summary,
        next_step=alarm.next_step,
        history=f"It dates from {when(alarm.since)}." if alarm.since else "",
        path=[asset, alarm.check],
        invariants=[rule] if rule else [],
        assertion=alarm.assertion,
        caveat=MEASURED if measured else CAVEAT,
    )


def from_alarms(case: Case, checks: Sequence[Check]) -> list[Finding]:
    """One finding for the checks that the patrol raised and the engine did not explain."""
    ids = [check.id for check in checks]
    breaks = [next(alarm for alarm in case.alarms if alarm.check == id_) for id_ in ids]
    causes = {cause.key: cause for cause in (cause_of(alarm, case) for alarm in breaks)}
    return [Finding(checks=ids, grade="verified", causes=list(causes.values()))] if ids else []


def offer_rules(case: Case, finding: Finding) -> None:
    """Rows that never arrived break no invariant of the engine's, so the alarm's rule is offered."""
    if finding.causes and not any(cause.invariants or cause.assumption for cause in finding.causes):
        ours = (alarm for alarm in case.alarms if alarm.check in finding.checks)
        rules = {rule.id: rule for alarm in ours for rule in cause_of(alarm, case).invariants}
        finding.causes[0].invariants = list(rules.values())


def is_about(alarm: Alarm, case: Case) -> bool:
    """Whether the case holds this alarm, or is about the assertion that it tells of."""
    if any(known.key == alarm.key for known in case.alarms):
        return True
    names = {*case.promoted, *(name for check in case.checks for name in (check.id, check.urn))}
    names.update(cause.assertion for cause in case.causes)
    own = any(check.id == alarm.check for check in case.checks)
    return bool(own or (alarm.assertion and alarm.assertion in names))


def shows(alarm: Alarm, case: Case) -> bool:
    """Whether the alarm is a sign of one of the case's causes."""
    kinds = (alarm.kind, *_BY_DIRECTION.get(alarm.kind, _KINDS.get(alarm.detector, ())))
    return any(
        cause.asset in (alarm.node, alarm.origin)
        and cause.kind in kinds
        and (alarm.column is None or alarm.column.lower() == (cause.column or "").lower())
        for cause in case.causes
    )


def share_a_break(case: Case, other: Case) -> bool:
    pairs = [(alarm, b) for a, b in ((case, other), (other, case)) for alarm in a.alarms]
    return any(is_about(alarm, its) or shows(alarm, its) for alarm, its in pairs)
