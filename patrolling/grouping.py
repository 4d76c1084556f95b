"""Asks the catalog which alarms are one break, and which check each belongs to."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from rootcase.activities.intake.opening import check_of_promotion
from rootcase.cases.models.alarm import Alarm
from rootcase.cases.models.finding import Check
from rootcase.cases.store import Store
from rootcase.connectors.datahub.facts import describe_assertion
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.proof.grouping import connected
from rootcase.proof.metadata.alarms import check_for


@dataclass(frozen=True)
class Break:
    """An alarm at an origin, with those that only follow from it."""

    check: Check
    alarms: list[Alarm]


def find_breaks(store: Store, graph: Graph, alarms: Sequence[Alarm], at: datetime) -> list[Break]:
    signs = [alarm for alarm in alarms if alarm.detector in ("freshness", "volume")]
    following: dict[str, list[Alarm]] = {}
    for alarm in alarms:
        root = _root(graph, alarm, signs)
        group = following.setdefault(root.key, [root])
        if alarm is not root:
            group.append(alarm)
    breaks = []
    for group in following.values():
        check = _check(store, graph, group[0], at)
        breaks.append(Break(check, [alarm.model_copy(update={"check": check.id}) for alarm in group]))
    return breaks


def as_incidents(breaks: Sequence[Break]) -> list[list[Break]]:
    """Several columns that one detector finds in one table are one incident, as is a dip that feeds share."""

    def marks(each: Break) -> Iterable[Hashable]:
        alarm = each.alarms[0]
        shared = [alarm.since] if "feeds_that_dipped" in alarm.figures else []
        return [each.check.id, (alarm.detector, alarm.origin), *shared]

    return connected(list(breaks), marks)


def _root(graph: Graph, alarm: Alarm, signs: Sequence[Alarm]) -> Alarm:
    """A feed that stalls or shrinks does the same to every table below it."""
    if alarm.detector == "upstream_quality":
        same = (sign for sign in signs if alarm.assertion and sign.assertion == alarm.assertion)
        alarm = next(same, alarm)
    if alarm.detector not in ("freshness", "volume") or len(signs) < 2:
        return alarm
    hops = {**graph.walk([alarm.origin], "upstream"), alarm.origin: 0}
    above = [sign for sign in signs if sign.origin in hops and _accounts_for(sign, alarm)]
    # The farthest that has none above it. In a cycle of lineage every alarm has, and each stands alone.
    for sign in sorted(above, key=lambda it: (-hops[it.origin], it.detector != "freshness", it.key)):
        higher = graph.walk([sign.origin], "upstream").keys() - {sign.origin}
        if not any(other.origin in higher and _accounts_for(other, sign) for other in signs):
            return sign
    return alarm


def _accounts_for(sign: Alarm, alarm: Alarm) -> bool:
    if sign.detector == alarm.detector:
        return sign.detector == "freshness" or sign.kind == alarm.kind
    return sign.detector == "freshness" and alarm.kind != "volume_surge"


def _check(store: Store, graph: Graph, alarm: Alarm, at: datetime) -> Check:
    """A failing assertion is its own check, so that the engine replays it as it would from the webhook."""
    if alarm.detector != "upstream_quality" or not alarm.assertion:
        return check_for(alarm, at)
    for promotion in store.promotions():
        if promotion.urn == alarm.assertion:
            return check_of_promotion(promotion).model_copy(update={"at": at, "urn": promotion.urn})
    return describe_assertion(graph.catalog, graph.project, alarm.assertion, alarm.origin, alarm.since or at)
