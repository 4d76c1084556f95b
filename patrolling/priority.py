"""How much an alarm matters to the teams that it touches, and whether they asked not to be told."""

from datetime import datetime, timedelta

from rootcase.cases.models.alarm import SEVERITIES, Alarm
from rootcase.cases.models.case import Case
from rootcase.cases.wording import label
from rootcase.config.patrol import PatrolSettings, Rules, names_of
from rootcase.patrolling.history import Silenced

GROWTH = {"psi": 1.5, "off_by": 1.5, "assertions": 1.0, "age_hours": 4.0}
"""How many times larger a dismissed finding must be to be filed again. A stall ages by itself."""


def rated(patrol: PatrolSettings, alarm: Alarm) -> Alarm:
    """With the highest severity that any team it touches gives it."""
    usual = patrol.severity.get(alarm.detector, alarm.severity)
    each = (rules.severity.get(alarm.detector, usual) for rules in _concerned(patrol, alarm))
    return alarm.model_copy(update={"severity": max(each, key=SEVERITIES.index)})


def muted(patrol: PatrolSettings, alarm: Alarm, at: datetime) -> Silenced | None:
    """One team's mute cannot silence a threat to another team's model."""
    names = [*names_of(alarm.origin), *([alarm.node, label(alarm.node)] if alarm.node else [])]
    mutes = []
    for rules in _concerned(patrol, alarm):
        fitting = [m for m in patrol.mutes + rules.mutes if m.covers(alarm.detector, names, alarm.column, at)]
        if not fitting:
            return None
        mutes.append(max(fitting, key=lambda mute: mute.until))
    first = min(mutes, key=lambda mute: mute.until)
    return Silenced(alarm=alarm, by="mute", reason=first.reason, until=first.until)


def dismissed(alarm: Alarm, latest: Case, days: float, at: datetime) -> Silenced | None:
    """`latest` is the last case that was about this alarm."""
    if latest.status != "dismissed" or latest.verdict is None:
        return None
    decided = max((event.at for event in latest.timeline if event.stage == "verdict"), default=None)
    until = (decided or latest.opened_at) + timedelta(days=days)
    before = next((known for known in latest.alarms if known.key == alarm.key), alarm)
    if at >= until or _has_grown(before, alarm):
        return None
    reason = f"Case {latest.id} was dismissed by {latest.verdict.by}. {latest.verdict.reason}".strip()
    return Silenced(alarm=alarm, by="dismissal", reason=reason, until=until)


def rank(case: Case) -> tuple[int, int, int]:
    """Sorts the most severe first, then by the models reached, then by the blast radius."""
    severity = SEVERITIES.index(case.severity) if case.severity else -1
    return -severity, -len(case.threatened), -len(case.context.blast_radius if case.context else ())


def _has_grown(before: Alarm, alarm: Alarm) -> bool:
    old, new = _sizes(before), _sizes(alarm)
    return (
        alarm.kind != before.kind
        or SEVERITIES.index(alarm.severity) > SEVERITIES.index(before.severity)
        or not {reach.model for reach in alarm.models} <= {reach.model for reach in before.models}
        or any(new[name] > GROWTH[name] * old[name] for name in GROWTH.keys() & old.keys() & new.keys())
    )


def _sizes(alarm: Alarm) -> dict[str, float]:
    sizes = {name: float(it) for name, it in alarm.figures.items() if isinstance(it, int | float)}
    if "rows" in sizes and sizes.get("expected"):
        sizes["off_by"] = abs(sizes["rows"] / sizes["expected"] - 1)
    return sizes


def _concerned(patrol: PatrolSettings, alarm: Alarm) -> list[Rules]:
    """The rules of each threatened model's team or, where there is none, of the origin's."""
    at_origin = patrol.team_of(alarm.origin, alarm.owners)
    teams = [patrol.team_of(reach.model, reach.owners) or at_origin for reach in alarm.models] or [at_origin]
    return [patrol if team is None else patrol.teams[team] for team in dict.fromkeys(teams)]
