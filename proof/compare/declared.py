"""Rows that break a rule which a playbook declares, or an order between columns that the baseline learned."""

from collections.abc import Iterator

from rootcase.cases.finding import Invariant
from rootcase.proof.change import Change, Detail, History, Repair, Strength
from rootcase.proof.compare.past import Past
from rootcase.proof.compare.scene import Scene
from rootcase.proof.counting import count_violations
from rootcase.proof.replay.replayer import Outcome
from rootcase.warehouse.tree import Expr, tree, written


def measure(scene: Scene, past: Past) -> Iterator[Change]:
    inquiry, table = scene.inquiry, past.table
    learned = [r.invariant for r in table.healthy.learned if r.shape == "order"] if table.healthy else []
    learned = [rule for rule in learned if past.read & {name.lower() for name in rule.columns}]
    declared = [rule for rule in inquiry.declared if rule.asset == table.id]
    counted = count_violations(inquiry.ask, inquiry.project.nodes, declared)
    for rule in (*declared, *learned):
        if (rows := counted.get(rule.sql)) is None:
            outcome = inquiry.replayer.run(inquiry.replayer.rule(rule.statement, rule.sql, rule.tolerated))
        else:
            outcome = Outcome(rows <= rule.tolerated, rows)
        read = [name for name in rule.columns if name.lower() in past.read]
        column = read[0] if len(read) == 1 else None
        if outcome.passes:
            inquiry.rule_out(table.id, column, f"a breach of the rule that {rule.statement}", "It holds.")
        elif outcome.rows is None:
            inquiry.limit(f"The rule that {rule.statement} could not be tested: {outcome.error}")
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
    select = "SELECT * FROM {} AS t EXCEPT ALL SELECT * FROM {} AS broken"
    return Repair(
        "with the rows that break it set aside",
        {rule.asset: lambda rows: tree(select, rows, written(rule.sql))},
    )


def _selects_whole_rows(past: Past, rows: Expr) -> bool:
    selected = past.table.ask(tree("SELECT * FROM {} AS t LIMIT 0", rows), "the columns of a rule").columns
    return selected == [field.column for field in past.table.columns]
