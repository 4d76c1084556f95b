"""Turns the explanations of checks into causes, as an engineer would write them up."""

import json
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from rootcase.cases.models.finding import Cause, Invariant, Replay
from rootcase.cases.wording import count, listed
from rootcase.proof.change import Change, Repair
from rootcase.proof.compare.limits import widened
from rootcase.proof.compare.scene import Scene
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.invariants import rules
from rootcase.proof.replay.grades import Explanation
from rootcase.proof.tables.contrast import contrast_rows
from rootcase.proof.tables.locate import describe
from rootcase.proof.tables.onset import measure_onset
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.sql.text import literal
from rootcase.warehouse.sql.tree import render
from rootcase.warehouse.turns import for_each, together

ALONG = ", and with any other cause of the same check undone"


def write_up(
    inquiry: Inquiry,
    fault: Sequence[Change],
    explained: Mapping[str, Explanation],
    scenes: Mapping[str, Scene],
) -> Cause:
    """One cause, from every check whose explanation has one of these changes."""
    roles = [
        (check, explanation, change, share)
        for check, explanation in explained.items()
        for change, share in zip(explanation.changes, explanation.shares, strict=True)
        if change in fault
    ]
    check, explanation, change, share = max(
        roles, key=lambda role: (role[1].proven, role[0] in scenes, _missing(role[2]), role[2].detail)
    )
    if change.may_be_right and not change.assumption and check in scenes:
        change = _with_assumption(scenes[check], change)
    mask, stand_in = (
        inquiry.session.pii.mask_sql,
        (change.repair or change.probe) if explanation.replayed else None,
    )
    rows, where, onset, contrast = change.rows, change.where, None, None
    invariants: list[Invariant] = []

    def place() -> None:
        nonlocal rows, where
        if change.marked and change.marked.flag is not None and not change.approximate:
            with suppress(QueryError):
                rows, where = describe(change.marked.table, change.marked.flag, change.marked.ignoring)

    def chart() -> None:
        nonlocal onset
        with suppress(QueryError):
            onset = measure_onset(inquiry.session, change.marked)

    def show_rows() -> None:
        nonlocal contrast
        if change.marked and not change.approximate:
            with suppress(QueryError):
                contrast = contrast_rows(inquiry.session, change.marked)

    together(
        place,
        chart,
        show_rows,
        lambda: invariants.extend(() if change.may_be_right else _broken_invariants(inquiry, change, check)),
    )
    told = [
        count(rows, "row") if rows and (change.marked or where) and not change.approximate else "",
        f"where {where}" if where else "",
    ]
    extent = f" ({', '.join(filter(None, told))})" if any(told) else ""
    shared = any(
        each.origin != change.origin or each.kind != change.kind for r in roles for each in r[1].changes
    )
    seen = scenes[check].changes if check in scenes else []
    learns = change.assumption if change.assumption.rstrip(".") not in change.claim else ""
    claim = change.once_proven if explanation.proven and change.once_proven else change.claim
    return Cause(
        asset=change.asset,
        column=change.column,
        kind=change.kind,
        grade="proven" if explanation.proven else "verified",
        summary=mask(" ".join(filter(None, (f"{claim}{extent}.", change.note, learns)))),
        next_step=mask(change.next_step),
        rows=rows,
        where=where and mask(where),
        share=None if share is None else round(share, 3),
        history=f"{change.history.text} {_last_write(inquiry, change)}".strip(),
        path=_path(inquiry, change, check),
        invariants=invariants,
        witness=mask(change.witness) if explanation.proven else "",
        assumption=mask(change.assumption),
        repair=stand_in and stand_in.undoes + ALONG * shared,
        repair_sql={a: mask(render(sql)) for a, sql in inquiry.replayer.stand_ins(stand_in).items()}
        if stand_in
        else {},
        facts={key: mask(fact) for key, fact in change.facts.items() if key not in ("before", "differing")},
        replays=[
            Replay(
                check=name,
                before=each.before.rows,
                after=each.after.rows,
                passes=each.after.passes,
                queries=list(dict.fromkeys(filter(None, (each.before.query, each.after.query)))),
            )
            for name, each in {role[0]: role[1].replayed for role in roles}.items()
            if each
        ],
        change=change.edit
        or next(
            (each.edit for each in seen if each.asset == change.asset and each.kind == "seed_change"), None
        ),
        caveat=mask(explanation.caveat),
        onset=onset,
        contrast=contrast,
        queries=change.queries,
    )


def _last_write(inquiry: Inquiry, change: Change) -> str:
    """Of a table whose rows are the cause. The statement itself could hold values, and is never read."""
    node = inquiry.project.nodes.get(change.asset)
    if not (node and node.relation and (node.id in inquiry.tables or change.kind == "stale_table")):
        return ""
    for write in inquiry.session.warehouse.relations.writes(node.relation)[:1]:
        told = (f"at {write.at:%Y-%m-%d %H:%M:%S} UTC", write.operation and f"({write.operation})")
        by = f", by {write.writer}" if write.writer else ""
        return f"The latest write to it in the warehouse's log was {' '.join(filter(None, told))}{by}."
    return ""


def _missing(change: Change) -> int:
    """Each check sees a part of a loss, so the largest count is the nearest."""
    return (change.rows or 0) if change.kind == "missing_rows" else 0


def _with_assumption(scene: Scene, change: Change) -> Change:
    """Names the filter or test that sound data has outgrown."""
    inquiry, past, name = scene.inquiry, change.past, change.column or "the rows"
    assumed, facts = f"the {scene.check.kind} {scene.check.name} does not allow for that", {}
    if change.kind == "category" and past:
        lineage, origin = inquiry.session.lineage, ColumnRef(change.asset, name.lower())
        origins = {origin, *([ColumnRef(change.echo.asset, name.lower())] if change.echo else [])}
        knowing = {
            f"the {node.kind} {node.label}": sorted(values)
            for node in inquiry.path
            if node.id in scene.reads and node.kind in ("model", "test")
            for ref, values in lineage.of(node.id).literals.items()
            if origins & lineage.origins(ref)
        }
        told = [
            f"{node} compares it only with {listed([literal(v) for v in values], 6)}"
            for node, values in knowing.items()
        ]
        assumed, facts = (
            listed(told, 3) or assumed,
            {"new_values": json.dumps(past.new_values(change.subject[0]))},
        )
    elif found := widened(scene):
        assumed, facts = (
            f"the test {scene.check.name} assumes a limit of {found[0]}",
            {"limit": found[0], "wider": found[1]},
        )
    step = (
        "If the data is right, change the test or the model to allow for it. If not, have its owner "
        f"correct {name}."
    )
    return replace(
        change,
        assumption=f"T{assumed[1:]}.",
        facts=facts,
        next_step=step,
    )


def _path(inquiry: Inquiry, change: Change, check: str) -> list[str]:
    """The shortest way from the origin to the check, by preference along columns that it reads."""
    origin, reads = change.asset, inquiry.reads[check]
    starts = (
        [origin] if origin in reads else sorted(change.probe.assets & reads.keys() if change.probe else ())
    )
    queue, seen = deque([start] for start in starts), set(starts)
    while queue:
        path = queue.popleft()
        if path[-1] == check:
            return path if path[0] == origin else [origin, *path]
        below = [
            child for child in inquiry.project.children[path[-1]] if child in reads and child not in seen
        ]
        seen.update(below)
        queue.extend([*path, child] for child in sorted(below, key=lambda child: not reads[child]))
    return [origin, check]


def _broken_invariants(inquiry: Inquiry, change: Change, check: str) -> list[Invariant]:
    """The rules that are broken now and that the repair mends: those worth promoting."""
    healthy = inquiry.baseline.get(change.asset) if change.past else None
    learned = [rule.invariant for rule in healthy.learned if rule.promotable] if healthy else []
    declared = [rule for rule in inquiry.declared if rule.asset == change.asset]
    # What was learned of a column's values cannot be asked of it in another type.
    about = [rule for rule in learned if change.kind != "retyped" and change.column in rule.columns]
    if change.probe and not change.repair:
        about = [rule for rule in about if _bears_on(inquiry, change.probe, rule)]
    offered = {rule.id: rule for rule in (*about, *change.invariants)}
    offered |= {
        rule.id: rule
        for rule in declared
        if change.repair or rule.id in offered or change.column in rule.columns
    }
    found = [each for each in for_each(partial(_measured, inquiry, change), offered.values()) if each]
    if not found and (rule := _check_as_rule(inquiry, change, check)):
        found = [measured] if (measured := _measured(inquiry, change, rule)) else []
    return found


def _bears_on(inquiry: Inquiry, probe: Repair, rule: Invariant) -> bool:
    """Another fault of the same column may be what breaks the rule."""
    subject = inquiry.replayer.rule(rule.statement, rule.sql, rule.tolerated)
    now = inquiry.replayer.run(subject).rows
    return bool(now) and inquiry.replayer.run(subject, [probe]).rows != now


def _measured(inquiry: Inquiry, change: Change, rule: Invariant) -> Invariant | None:
    if inquiry.session.pii.mask_sql(rule.sql) != rule.sql:
        return None
    subject = inquiry.replayer.rule(rule.statement, rule.sql, rule.tolerated)
    now = inquiry.replayer.run(subject).rows
    if not now or now <= rule.tolerated:
        return None
    left = inquiry.replayer.run(subject, [change.repair]).rows if change.repair else rule.tolerated
    if left is None or left >= now or left > rule.tolerated + now / 2:
        return None
    return rule.model_copy(update={"violations": now, "tolerated": max(left, rule.tolerated)})


def _check_as_rule(inquiry: Inquiry, change: Change, check: str) -> Invariant | None:
    """Where no rule about the origin itself is broken, the failing test can stand guard on it."""
    nodes = inquiry.project.nodes
    test = nodes.get(check)
    if not (test and test.test and test.test.fail_calc == "count(*)" and test.test.error_if == "!= 0"):
        return None
    touched = sorted(change.probe.assets) if change.probe else []
    stored = [nodes[asset] for asset in (change.asset, *touched) if asset in nodes and nodes[asset].relation]
    if not stored or change.asset == check:
        return None
    sql = inquiry.replayer.failing_rows(inquiry.replayer.node_subject(check))
    return rules.custom(stored[0], f"the test {test.name} finds no rows", sql, "declared")
