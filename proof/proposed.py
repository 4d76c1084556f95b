"""Grades an invariant that someone else proposed. Whatever cannot be shown is refused, and earns nothing."""

from dataclasses import replace

from rootcase.cases.finding import Check, Finding, Invariant
from rootcase.cases.investigator import Conjecture
from rootcase.cases.wording import label, listed
from rootcase.proof import proposed_checks, proposed_rivals, rules
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.change import Extent, Hypothesis, Repair
from rootcase.proof.inquiry import BudgetSpentError, Inquiry
from rootcase.proof.tables.onset import Marked
from rootcase.proof.proposed_rows import Suspect, examine
from rootcase.proof.tables.table import Table
from rootcase.proof.trial import Explanation, Pick, Trial
from rootcase.proof.writeup import write_up
from rootcase.warehouse.confined import Readable, Refused, RowSql, row_expression
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql import ident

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
    inquiry = Inquiry(session, checks, declared, baseline)
    try:
        return _grade(inquiry, _suspect(inquiry, conjecture))
    except QueryError as error:
        raise Refused(f"It could not be run: {error.message.splitlines()[0]}") from None
    except BudgetSpentError as budget:
        raise Refused(f"Testing it used up {budget}.") from None


def _suspect(inquiry: Inquiry, conjecture: Conjecture) -> Suspect:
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
    if field is None or field.column.lower() not in table.read:
        raise Refused("The failing checks do not depend on that column.")
    if field.family not in ("number", "text", "time") and field.type != "JSON":
        raise Refused("Only a number, a text, a time or a JSON column can be blamed.")
    holds = _expression(inquiry, table, conjecture.holds)
    if field.column not in holds.columns:
        raise Refused(f"The invariant says nothing of {field.column}.")
    repair = _expression(inquiry, table, conjecture.repair) if conjecture.repair.strip() else None
    if repair and repair.columns != {field.column}:
        raise Refused(f"A repair is computed from {field.column} itself, and from no other column.")
    if repair and repair.chooses:
        raise Refused("A repair is one formula for all flagged rows. It may not choose among values.")
    return Suspect(table, field, holds, repair)


def _expression(inquiry: Inquiry, table: Table, text: str) -> RowSql:
    if len(text) > MAX_TEXT:
        raise Refused(f"An invariant or a repair has at most {MAX_TEXT} characters.")
    hidden = {field.column for field in table.fields if field.private}
    columns = {field.column: field.column in hidden for field in table.fields}
    found = row_expression(text, Readable(table.source, columns))
    if any(len(constant) > MAX_CONSTANT for constant in found.strings):
        raise Refused(f"A constant has at most {MAX_CONSTANT} characters.")
    if inquiry.session.pii.mask_sql(found.sql) != found.sql:
        raise Refused("It quotes personal data.")
    return found


def _grade(inquiry: Inquiry, suspect: Suspect) -> Finding:
    column, since = suspect.field.column.lower(), len(inquiry.untranslated)
    checks = [
        check for check in inquiry.checks if column in inquiry.reads[check.id].get(suspect.table.id, ())
    ]
    for check in checks:
        proposed_checks.refuse_borrowing(inquiry, check, suspect)
    pick = _pick(inquiry, suspect)
    explained = {check.id: found for check in checks if (found := _explain(inquiry, check, suspect, pick))}
    if not explained:
        raise Refused(
            "The check still fails with the repair, or passes without it."
            if suspect.repair
            else "The failing rows do not trace to the rows that break it."
        )
    inquiry.budgeted = False
    cause = inquiry.doubted(write_up(inquiry, pick.hypothesis.origin, explained, []), since)
    cause.proposed = {"holds": suspect.holds.text, "repair": suspect.repair.text if suspect.repair else ""}
    return Finding(checks=list(explained), grade=cause.grade, causes=[cause])


def _pick(inquiry: Inquiry, suspect: Suspect) -> Pick:
    """Code builds the stand-in, so it keeps every row and changes only the flagged cells."""
    table, field, log = suspect.table, suspect.field, inquiry.session.warehouse.log
    asked = len(log)
    rows, history = examine(suspect)
    rule = rules.custom(
        table.node,
        f"Proposed: each row of {table.label} has {suspect.holds.text}",
        f"SELECT * FROM {table.source} AS t WHERE {suspect.flagged}",
        "proposed",
        [field.column],
    )
    hypothesis = Hypothesis(
        table.id,
        field.column,
        "broken_rule",
        f"{table.name(field)} breaks the proposed rule {suspect.holds.text}",
        f"Correct {table.name(field)} in the rows that break the rule, and find what wrote them.",
        history,
        invariants=[rule],
        queries=[query.id for query in log[asked:]],
    )
    stand_in = Repair(
        "with the rows that break it set aside",
        {table.id: table.without(suspect.flagged)},
        extent=lambda: Extent(rows, None, Marked(table, suspect.flagged)),
    )
    if suspect.repair:
        name = ident(field.column)
        cell = f"CASE WHEN {suspect.flagged} THEN {suspect.repaired} ELSE t.{name} END AS {name}"
        stand_in = replace(
            stand_in,
            undoes=f"with {field.column} read as {suspect.repair.text} in those rows",
            rows={table.id: lambda source: f"SELECT * REPLACE ({cell}) FROM {source} AS t"},
        )
    (hypothesis.repairs if suspect.repair else hypothesis.probes).append(stand_in)
    return Pick(hypothesis, stand_in)


def _explain(inquiry: Inquiry, check: Check, suspect: Suspect, pick: Pick) -> Explanation | None:
    replayer = inquiry.replayer
    trial = Trial(inquiry, replayer.subject(check), [pick.hypothesis])
    if pick.is_probe:
        return _traced(trial, check, suspect, pick)
    if not trial.clears([pick]):
        return None
    broken = [label(test) for test in replayer.broken_by([pick.repair], [c.id for c in inquiry.checks])]
    for rule in inquiry.declared:
        subject = replayer.rule(rule.statement, rule.sql, rule.tolerated)
        if replayer.run(subject).passes and not replayer.run(subject, [pick.repair]).passes:
            broken.append(f"the rule that {rule.statement}")
    if broken:
        raise Refused(f"The repair breaks {listed(broken)}.")
    proposed_checks.refuse_hiding(inquiry, check, pick.repair)
    found = trial.judge([pick])
    if found and found.proven:
        found.caveat = proposed_rivals.doubt(inquiry, check, suspect)
    return found


def _traced(trial: Trial, check: Check, suspect: Suspect, pick: Pick) -> Explanation | None:
    """Setting rows aside moves any check that reads them, so the check must compare this very column."""
    if suspect.ref not in proposed_checks.compared(trial.inquiry, check).columns:
        return None
    before, after = trial.run([pick], control=True), trial.run([pick])
    if before.passes or (after.rows or 0) > (before.rows or 0):
        return None
    share = 1.0 if after.passes else trial.replayer.moved(trial.subject, [], pick.repair)
    caveat = "The failing rows trace to it, but no repair was shown to clear the check."
    return Explanation([pick], before, after, [share], caveat) if share >= MIN_TRACED else None
