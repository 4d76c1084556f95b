"""Rows that break a rule which a playbook declares, whatever the reason."""

from collections.abc import Iterator

from rootcase.cases.finding import Invariant
from rootcase.proof.counting import count_violations
from rootcase.proof.hypothesis import Extent, History, Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.replay import Outcome
from rootcase.warehouse.connection import QueryError


def propose(inquiry: Inquiry) -> Iterator[Hypothesis]:
    on_path = {node.id for node in inquiry.path}
    declared = [rule for rule in inquiry.declared if rule.asset in on_path]
    counted = count_violations(inquiry.ask, inquiry.project.nodes, declared)
    for rule in declared:
        node = inquiry.project.nodes[rule.asset]
        if (rows := counted.get(rule.sql)) is None:
            outcome = inquiry.replayer.run(inquiry.replayer.rule(rule.statement, rule.sql, rule.tolerated))
        else:
            outcome = Outcome(rows <= rule.tolerated, rows)
        column = rule.columns[0] if len(rule.columns) == 1 else None
        if outcome.passes:
            inquiry.rule_out(rule.asset, column, f"a breach of the rule that {rule.statement}", "It holds.")
        elif outcome.rows is None:
            inquiry.limit(f"The rule that {rule.statement} could not be tested: {outcome.error}")
        elif rule.asset in inquiry.tables and _selects_whole_rows(inquiry, rule.asset, rule.sql):
            yield Hypothesis(
                rule.asset,
                column,
                "broken_rule",
                f"{node.label} breaks the rule that {rule.statement}",
                f"Correct the rows of {node.label} that break the rule.",
                History(Strength.NONE),
                probes=[set_aside(rule, outcome.rows)],
                invariants=[rule],
                weight=-2,
            )


def set_aside(rule: Invariant, broken: int) -> Repair:
    """For a rule whose SQL selects whole rows."""
    return Repair(
        "with the rows that break it set aside",
        {rule.asset: lambda rows: f"FROM {rows} EXCEPT ALL FROM (\n{rule.sql}\n)"},
        extent=lambda: Extent(broken, None),
    )


def _selects_whole_rows(inquiry: Inquiry, asset: str, sql: str) -> bool:
    try:
        selected = inquiry.ask(f"SELECT * FROM (\n{sql}\n) LIMIT 0", "the columns of a declared rule").columns
    except QueryError:
        return False
    return selected == [field.column for field in inquiry.tables[asset].fields if field.plain]
