"""Rows that break an invariant which held in the healthy builds, where no other kind knows why."""

import math
from collections.abc import Iterator

from rootcase.cases.wording import count
from rootcase.proof.baseline import Learned
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import History, Hypothesis, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.kinds.playbook import set_aside
from rootcase.proof.learn.trial import breaks, violations
from rootcase.proof.table import Table

SHAPES = ("format", "range", "order", "sum")
"""The other shapes each have a kind of their own, which can repair them."""
MIN_NEW_ROWS = 30


def propose(inquiry: Inquiry, table: Table) -> Iterator[Hypothesis]:
    rules = [
        rule
        for rule in (table.healthy.learned if table.healthy else [])
        if rule.shape in SHAPES
        and all(table.column(name) for name in rule.invariant.columns)
        and any(name.lower() in table.read for name in rule.invariant.columns)
        and not (rule.shape == "range" and inquiry.session.pii.covers(table.id, rule.subject))
    ]
    counts = list(zip(rules, violations(table.ask, table.source, table.label, rules), strict=True))
    broken = [(rule, rows) for rule, rows in counts if rows and breaks(rule, rows)]
    if held := sum(rows is not None for _, rows in counts) - len(broken):
        verb = "holds" if held == 1 else "hold"
        reason = f"{count(held, 'learned invariant')} of the columns that the checks read still {verb}."
        inquiry.rule_out(table.id, None, "a breach of a learned range, format, order or sum", reason)
    alone = {rule.subject for rule, _ in broken if rule.shape in ("format", "range")}
    for rule, rows in broken:
        if not (blamed := _at_fault(inquiry, table, rule, alone)):
            continue
        builds = "the last healthy build" if rule.builds == 1 else f"{rule.builds} healthy builds"
        yield Hypothesis(
            table.id,
            blamed[0].column if len(blamed) == 1 else None,
            "broken_invariant",
            f"{table.label} breaks the learned invariant that {rule.invariant.statement}",
            f"Correct the rows of {table.label} that break it. If they are right, run `rootcase baseline` "
            "after the next healthy build.",
            History(Strength.BASELINE, f"It held in {builds}."),
            probes=[set_aside(rule.invariant, rows)],
            invariants=[rule.invariant] if rule.promotable else [],
            weight=-3,
        )


def _at_fault(inquiry: Inquiry, table: Table, rule: Learned, alone: set[str]) -> list[Field]:
    """This table's columns that something shows to be the changed side. `alone` broke a rule of their own."""
    own = [field for name in rule.invariant.columns if (field := table.column(name))]
    if rule.shape in ("format", "range"):
        return own
    other = inquiry.tables.get(rule.invariant.other_asset or "")
    others = [(other, f) for name in rule.invariant.other_columns if other and (f := other.column(name))]
    if any(_moved(*side) for side in others):
        return []
    if moved := [field for field in own if field.column in alone or _moved(table, field)]:
        return moved if len(moved) == 1 and moved[0] in table.on_path else []
    read = [field for field in own if field in table.on_path]
    if rule.shape == "order":
        return read if len(read) == 1 else []
    return [] if any(field in each.on_path for each, field in others) else read


def _moved(table: Table, field: Field) -> bool:
    """Whether the column's profile has changed by more than the arrival of ordinary rows explains."""
    now, then = table.stats(field), table.before(field)
    if then is None or table.then is None:
        return False
    if field.family == "time":
        earlier = now.low is not None and then.low is not None and now.low < then.low
        unusual = sum(rows for hour, rows in (now.hours or {}).items() if hour not in (then.hours or {}))
        return earlier or (then.hours is not None and unusual >= MIN_NEW_ROWS)
    if (now.negatives and not then.negatives) or (now.zeros and not then.zeros):
        return True
    if now.magnitude is None or then.magnitude is None:
        return False
    rows, before = table.now.rows - now.nulls - now.zeros, table.then.rows - then.nulls - then.zeros
    added = max(MIN_NEW_ROWS, rows - before)
    # The mean of the added rows is allowed five standard errors, and a quarter more or less for seasons.
    allowed = 5 * (then.spread or 0) / math.sqrt(added) + 0.1
    return abs(now.magnitude - then.magnitude) * rows / added > allowed
