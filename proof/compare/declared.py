"""Rows that break a rule which a playbook declares, or an order between columns that the baseline learned."""

from collections.abc import Iterator
from dataclasses import replace

from rootcase.cases.models.finding import Invariant
from rootcase.proof.change import Change, Detail, History, Repair, Strength
from rootcase.proof.compare.past import Excess, Past
from rootcase.proof.compare.scene import Scene
from rootcase.proof.invariants.counting import count_violations
from rootcase.proof.replay.replayer import Outcome
from rootcase.warehouse.sql.tree import Expr, no_rows, tree, written, written_value


def measure(scene: Scene, past: Past) -> Iterator[Change]:
    inquiry, table = scene.inquiry, past.table
    orders = [each for each in table.healthy.learned if each.shape == "order"] if table.healthy else []
    flags = {each.invariant.id: each.flag for each in orders}
    learned = [each.invariant for each in orders if past.read & {c.lower() for c in each.invariant.columns}]
    declared = [rule for rule in inquiry.declared if rule.asset == table.id]
    counted = count_violations(inquiry.ask, inquiry.project.nodes, declared)
    for rule in (*declared, *learned):
        if (rows := counted.get(rule.sql)) is None:
            outcome = inquiry.replayer.run(inquiry.replayer.rule(rule.statement, rule.sql, rule.tolerated))
        else:
            outcome = Outcome(rows <= rule.tolerated, rows)
        read = [name for name in rule.columns if name.lower() in past.read]
        column = read[0] if len(read) == 1 else None
        altered = [field for name in read if (field := table.column(name)) and past.altered(field)]
        if outcome.passes:
            inquiry.rule_out(table.id, column, f"a breach of the rule that {rule.statement}", "It holds.")
        elif outcome.rows is None:
            inquiry.limit(f"The rule that {rule.statement} could not be tested: {outcome.error}")
        elif len(altered) == 1 and (flag := flags.get(rule.id)):
            claim = f"{table.name(altered[0])} was altered, and breaks the rule that {rule.statement}"
            found = Excess(written_value(flag), past.history("no such row"), 0.0, outcome.rows, 0)
            change = past.change(altered[0], found, "wrong_values", claim, Detail.OUTLIERS)
            yield replace(change, probe=_set_aside(rule), blunt=True, invariants=[rule])
        elif _selects_whole_rows(past, written(rule.sql)):
            yield Change(
                table.id,
                column,
                "broken_invariant" if rule in learned else "broken_rule",
                f"{table.label} breaks the rule that {rule.statement}",
                f"Correct the rows of {table.label} that break the rule.",
                past.history("no such row") if rule in learned else History(Strength.NONE),
                Detail.RULE,
                rows=outcome.rows,
                probe=_set_aside(rule),
                blunt=True,
                invariants=[rule],
            )


def _set_aside(rule: Invariant) -> Repair:
    select = "SELECT * FROM {} AS kept WHERE hash(kept) NOT IN (SELECT hash(broken) FROM {} AS broken)"
    return Repair(
        "with the rows that break it set aside",
        {rule.asset: lambda rows: tree(select, rows, written(rule.sql))},
    )


def _selects_whole_rows(past: Past, rows: Expr) -> bool:
    selected = past.table.ask(no_rows(rows), "the columns of a rule").columns
    return selected == [field.column for field in past.table.columns]
