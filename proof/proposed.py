"""Grades a rule that someone else proposed. It only says where to look: a witness must confirm the repair."""

from dataclasses import replace

from rootcase.cases.models.finding import Check, Finding, Invariant
from rootcase.cases.models.investigator import Conjecture
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.change import Change, Detail, History, Strength
from rootcase.proof.compare.lookups import MEANT, is_lookup
from rootcase.proof.compare.past import Excess, Flag, Past
from rootcase.proof.compare.scene import Scene
from rootcase.proof.explain.earlier import WITNESS as FINGERPRINTS
from rootcase.proof.explain.explainers import explain
from rootcase.proof.explain.fit import Fit, accepted, restores
from rootcase.proof.explain.partners import bears_out
from rootcase.proof.inquiry import BudgetSpentError, Inquiry
from rootcase.proof.invariants import rules
from rootcase.proof.isolate.probes import probe
from rootcase.proof.replay import grades
from rootcase.proof.replay.trial import Trial
from rootcase.proof.report.writeup import write_up
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.table import Table
from rootcase.proof.trace.slices import Trace
from rootcase.proof.trace.steps import Steps
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql.tree import Expr, all_of, tree, written_value
from rootcase.warehouse.sql.untrusted import Readable, Refused, RowSql, row_expression

MAX_TEXT = 400
MAX_CONSTANT = 40
MIN_TRACED = 0.9


def grade(
    session: Session,
    checks: list[Check],
    declared: list[Invariant],
    baseline: Baseline,
    conjecture: Conjecture,
) -> Finding:
    """The finding for those of the checks that it explains. Raises `Refused` if it explains none."""
    try:
        return _grade(Inquiry(session, checks, declared, baseline), conjecture)
    except QueryError as error:
        raise Refused(f"It could not be run: {error.message.splitlines()[0]}") from None
    except BudgetSpentError as budget:
        raise Refused(f"Testing it used up {budget}.") from None


def _grade(inquiry: Inquiry, conjecture: Conjecture) -> Finding:
    table, field = _blamed(inquiry, conjecture)
    holds = _expression(inquiry, table, conjecture.holds)
    repair = _expression(inquiry, table, conjecture.repair) if conjecture.repair.strip() else None
    if field.column not in holds.columns:
        raise Refused(f"The invariant says nothing of {field.column}.")
    steps, explained, scenes = Steps(inquiry), {}, {}
    for check in (c for c in inquiry.checks if field.column.lower() in inquiry.reads[c.id].get(table.id, ())):
        scenes[check.id] = scene = Scene(inquiry, check, Trace(inquiry, steps, check))
        past, trial = scene.pasts[table.id], Trial(inquiry, check)
        suspect = probe(trial, _change(past, field, holds, repair), inquiry.compared(check))
        if suspect.clears or (suspect.compared and not suspect.change.repair and suspect.share >= MIN_TRACED):
            explained[check.id] = grades.grade(trial, [suspect.change], suspect.replayed, [], [suspect.share])
    if not explained:
        raise Refused("The failing rows do not trace to the rows that break it.")
    inquiry.budgeted = False
    cause = write_up(inquiry, [each.changes[0] for each in explained.values()], explained, scenes)
    confirmed = any(c.repair and c.kind == "broken_rule" for each in explained.values() for c in each.changes)
    cause.proposed = {"holds": holds.text, "repair": repair.text if repair and confirmed else ""}
    return Finding(checks=list(explained), grade=cause.grade, causes=[cause])


def _blamed(inquiry: Inquiry, conjecture: Conjecture) -> tuple[Table, Field]:
    node = inquiry.project.nodes.get(conjecture.asset)
    if node is None or not any(node.id in reads for reads in inquiry.reads.values()):
        raise Refused("The failing checks do not depend on that asset.")
    if node.kind not in ("source", "seed"):
        raise Refused(
            f"{node.label} is computed from its inputs, which may be at fault. Blame a source or seed."
        )
    if (table := inquiry.tables.get(node.id)) is None:
        raise Refused(f"{node.label} could not be read.")
    field = table.column(conjecture.column)
    if field is None or not any(
        field.column.lower() in reads.get(node.id, ()) for reads in inquiry.reads.values()
    ):
        raise Refused("The failing checks do not depend on that column.")
    return table, field


def _expression(inquiry: Inquiry, table: Table, text: str) -> RowSql:
    if len(text) > MAX_TEXT:
        raise Refused(f"An invariant or a repair has at most {MAX_TEXT} characters.")
    hidden = {field.column for field in table.fields if field.private}
    columns = {field.column: field.column in hidden for field in table.fields}
    found = row_expression(text, Readable(rules.relation_sql(table.node), columns))
    if any(len(constant) > MAX_CONSTANT for constant in found.strings):
        raise Refused(f"A constant has at most {MAX_CONSTANT} characters.")
    if inquiry.session.pii.mask_sql(found.sql) != found.sql:
        raise Refused("It quotes personal data.")
    return found


def _change(past: Past, field: Field, holds: RowSql, repair: RowSql | None) -> Change:
    table, flag = past.table, tree("coalesce(NOT {}, FALSE)", written_value(holds.sql))
    claim = f"{table.name(field)} breaks the proposed rule {holds.text}"
    fit = _witnessed(past, field, flag, claim, repair) if repair else None
    found = past.excesses([Flag(flag, field)], "rows that break the proposed rule")[0]
    if fit and fit.witness == FINGERPRINTS:  # The rows that should be the healthy ones were altered.
        history = History(Strength.BASELINE, "Its fingerprints differ from the last healthy build's.")
        found = Excess(flag, history, found.overlap if found else 0.0, found.rows if found else 0, 0)
    if found is None or found.before or found.history.strength < Strength.PAST:
        raise Refused("No row breaks it, or healthy rows break it too, so nothing shows that it is new.")
    change = past.change(field, found, "broken_rule", claim, Detail.RULE)
    statement = f"Proposed: each row of {table.label} has {holds.text}"
    change.invariants = [rules.flagged(table.node, statement, flag, "proposed", [field.column])]
    if fit and (confirmed := accepted(change, fit)):
        if fit.witness == FINGERPRINTS and is_lookup(table):
            return replace(confirmed, doubt=MEANT, invariants=[])
        return confirmed
    if (explained := explain(change)).repair:
        return explained
    # A rule can single out sound rows by their date or id, so their values must be unlike the healthy ones.
    healthy = tree(
        "SELECT {0} FROM {1} AS t WHERE {2} AND {0} IS NOT NULL",
        field.text,
        table.source,
        past.healthy(field),
    )
    if (
        holds.columns != {field.column}
        or table.identifies(field)
        or field.family == "time"
        or table.count(
            [all_of([flag, tree("{} IN ({})", field.text, healthy)])], "flagged values that are healthy"
        )[0]
    ):
        raise Refused(
            f"No witness confirms it, and it does not tell the rows apart by their {field.column} alone."
        )
    return change


def _witnessed(past: Past, field: Field, rows: Expr, claim: str, repair: RowSql) -> Fit | None:
    """A formula can be right in some rows and anything in the rest, so a witness must vouch for all."""
    table, prints, value = past.table, past.table.fingerprints, field.typed(written_value(repair.sql))
    undoes = f"with {field.column} read as {repair.text} in those rows"
    fit = Fit("broken_rule", claim, "", undoes, {field: value}, rows)

    def covers(vouched: Expr) -> bool:
        mended = all_of([rows, vouched, tree("{} IS DISTINCT FROM {}", value, field.sql)])
        flagged, known = table.count([rows, mended], "the repaired rows that a witness vouches for")
        return 0 < flagged == known

    # A fingerprint knows a partition's values, and not which row had which.
    if prints and past.altered(field) and repair.columns == {field.column} and restores(past, fit):
        intact = set(prints.kept) - set(prints.altered(field, fit.repaired(field)))
        if covers(prints.flag(sorted(intact))):
            return replace(fit, witness=FINGERPRINTS)
    # A time's partner, like a loose one, allows a range of values.
    for partner in past.partners(field) if field.family == "number" else ():
        if not partner.loose and covers(partner.takes(value)) and bears_out(past, partner, fit):
            return replace(fit, witness=f"{partner.label}, as in the healthy rows")
    return None
