"""How far a source is behind its declared freshness."""

from dataclasses import dataclass

from sqlglot import exp

from rootcase.cases.models.finding import Cause
from rootcase.proof.invariants import rules
from rootcase.proof.tables.fields import Ask
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql import verbatim
from rootcase.warehouse.sql.tree import Expr, tree, written_value


@dataclass(frozen=True)
class Staleness:
    hours: float
    allowed_hours: float
    sql: Expr
    query: str


def staleness(ask: Ask, source: Node, session: Session) -> Staleness | None:
    """None when the source declares nothing that can be measured."""
    declared = source.freshness
    if not (source.relation and declared and declared.loaded_at and declared.error_after_seconds):
        return None
    if session.pii.covers(source.id, declared.loaded_at.strip('"').lower()):
        return None
    loaded_at, wanted = (
        written_value(verbatim.value(each, session.project.dialect))
        for each in (declared.loaded_at, declared.filter or "TRUE")
    )
    select = "SELECT (epoch({}) - epoch(max({}))) / 3600 AS hours FROM {} WHERE {}"
    sql = tree(select, exp.Anonymous(this="now"), loaded_at, rules.source_of(source), wanted)
    try:
        found = ask(sql, f"the age of the newest row in {source.label}")
    except QueryError:
        return None
    if found.value is None:
        return None
    return Staleness(found.value, declared.error_after_seconds / 3600, sql, found.id)


def stopped_feed(ask: Ask, source: Node, session: Session) -> Cause | None:
    found = staleness(ask, source, session)
    if found is None or found.hours <= found.allowed_hours:
        return None
    allowed = f"{found.allowed_hours:g} hours"
    rule = rules.custom(
        source,
        f"the newest row in {source.label} is at most {allowed} old",
        tree("SELECT * FROM {} AS t WHERE hours > {}", found.sql, found.allowed_hours),
        "declared",
    )
    return Cause(
        asset=source.id,
        kind="missing_rows",
        grade="verified",
        summary=f"The feed into {source.label} has stopped: its newest row is {found.hours:,.1f} hours old, "
        f"and {allowed} are allowed.",
        next_step=f"Restart the job that loads {source.label} and backfill the gap.",
        share=1.0,
        path=[source.id],
        invariants=[rule.model_copy(update={"violations": 1})],
        caveat="The rows never arrived, so no replay can put them back.",
        queries=[found.query],
    )
