"""A failing check's rows, their count and their columns."""

from contextlib import suppress

from rootcase.cases.models.finding import Check, Evidence
from rootcase.proof.freshness import staleness
from rootcase.proof.replay.replayer import Replayer
from rootcase.proof.tables.disclosure import withheld_outputs
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.privacy.masking import MASK
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql.tree import Expr, column, named, no_rows, tree

SAMPLE_ROWS = 20


def collect(session: Session, check: Check) -> Evidence:
    if check.kind == "freshness":
        found = staleness(session.warehouse.query, session.project.nodes[check.id], session)
        return Evidence(check=check.id, queries=[found.query] if found else [])
    if check.invariant:
        session.pii.hold_literals(check.invariant.sql)
    replayer = Replayer(session, session.warehouse.query)
    subject = replayer.subject(check)
    sample = (
        _sample(session, check, replayer.failing_rows(subject)) if subject.template and subject.spec else None
    )
    if sample:
        with suppress(QueryError):  # The check is then run by itself, to tell whose error it is.
            return _counted_and_sampled(session, check, replayer.verdict(subject), sample)
    outcome = replayer.run(subject)
    return Evidence(
        check=check.id,
        failing_rows=outcome.rows,
        passes=outcome.passes,
        error=outcome.error,
        queries=[outcome.query] if outcome.query else [],
    )


def _sample(session: Session, check: Check, failing: Expr) -> Expr | None:
    """A SELECT of some failing rows, with only their harmless values. None if it has no known columns."""
    traced = session.lineage.of_sql(check.invariant.sql) if check.invariant else session.lineage.of(check.id)
    try:
        shape = session.warehouse.query(no_rows(failing), "the check's columns")
    except QueryError:
        return None
    withheld = withheld_outputs(session, traced, shape.columns, shape.types)
    cells = [
        named(MASK, name) if hide else column(name)
        for name, hide in zip(shape.columns, withheld, strict=True)
    ]
    cells = cells if any(withheld) else [tree("*")]
    return tree("SELECT {} FROM {} AS t LIMIT {}", cells, failing, SAMPLE_ROWS)


def _counted_and_sampled(session: Session, check: Check, verdict: Expr, sample: Expr) -> Evidence:
    found = session.warehouse.query(
        tree("SELECT verdict.*, shown.* FROM {} AS verdict LEFT JOIN {} AS shown ON TRUE", verdict, sample),
        f"{check.id}, as it stands, beside its failing rows",
    )
    rows, fails = found.one[:2]
    evidence = Evidence(check=check.id, failing_rows=rows, passes=not fails, queries=[found.id])
    if rows:
        logged = next(query.rows for query in session.warehouse.log if query.id == found.id)
        evidence.columns, evidence.sample = found.columns[2:], [row[2:] for row in logged]
    return evidence
