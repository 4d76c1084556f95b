"""A failing check's rows, their count and their columns."""

from contextlib import suppress

from rootcase.cases.finding import Check, Evidence
from rootcase.proof.freshness import staleness
from rootcase.proof.replay import Replayer
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.masking import MASK
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql import ident, literal

SAMPLE_ROWS = 20


def collect(session: Session, check: Check) -> Evidence:
    if check.kind == "freshness":
        found = staleness(session.warehouse.query, session.project.nodes[check.id], session.pii)
        return Evidence(check=check.id, queries=[found.query] if found else [])
    if check.invariant:
        session.pii.hold_literals(check.invariant.sql)
    replayer = Replayer(session, session.warehouse.query)
    subject = replayer.subject(check)
    outcome = replayer.run(subject)
    evidence = Evidence(
        check=check.id,
        failing_rows=outcome.rows,
        passes=outcome.passes,
        error=outcome.error,
        queries=[outcome.query] if outcome.query else [],
    )
    if not outcome.rows:
        return evidence
    failing = replayer.failing_rows(subject)
    traced = session.lineage.of_sql(check.invariant.sql) if check.invariant else session.lineage.of(check.id)
    with suppress(QueryError):  # The count stands without a sample, and the failed query is in the log.
        names = session.warehouse.query(
            f"SELECT * FROM (\n{failing}\n) LIMIT 0", "the check's columns"
        ).columns
        private = session.pii.output_columns(traced, names)
        cells = ", ".join(
            f"{literal(MASK)} AS {ident(name)}" if name.lower() in private else ident(name) for name in names
        )
        sample = session.warehouse.query(
            f"SELECT {cells} FROM (\n{failing}\n) LIMIT {SAMPLE_ROWS}", f"failing rows of {check.id}"
        )
        evidence.columns = list(names)
        evidence.sample = next(query.rows for query in session.warehouse.log if query.id == sample.id)
        evidence.queries.append(sample.id)
    return evidence
