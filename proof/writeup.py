"""Turns the explanations of checks into causes, as an engineer would write them up."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Literal

from rootcase.cases.finding import Cause, Invariant, Replay
from rootcase.cases.wording import count
from rootcase.proof import rules
from rootcase.proof.change import Extent, Hypothesis
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.tables.onset import measure_onset
from rootcase.proof.trial import Explanation, Pick
from rootcase.warehouse.connection import QueryError


def write_up(
    inquiry: Inquiry,
    origin: tuple[str, str | None],
    explained: dict[str, Explanation],
    others: list[Hypothesis],
) -> Cause:
    """One cause, from every check whose explanation names this origin. `others` may hold its diff."""
    roles = [
        (check, explanation, pick, share)
        for check, explanation in explained.items()
        for pick, share in zip(explanation.picks, explanation.shares, strict=True)
        if pick.hypothesis.origin == origin
    ]
    check, explanation, pick, share = max(roles, key=lambda role: (role[1].proven, role[1].after.passes))
    hypothesis, mask = pick.hypothesis, inquiry.session.pii.mask_sql
    inquiry.ask_ahead(measurements(inquiry, pick, check))
    extent = Extent(None, None)
    with suppress(QueryError):
        extent = pick.repair.extent()
    replays = [
        Replay(
            check=name,
            before=each.before.rows,
            after=each.after.rows,
            passes=each.after.passes,
            queries=list(dict.fromkeys(filter(None, (each.before.query, each.after.query)))),
        )
        for name, each in {role[0]: role[1] for role in roles}.items()
    ]
    grade: Literal["proven", "verified"] = "proven" if explanation.proven else "verified"
    return Cause(
        asset=hypothesis.asset,
        column=hypothesis.column,
        kind=hypothesis.kind,
        grade=grade,
        summary=mask(_summary(hypothesis.claim, extent)),
        next_step=mask(hypothesis.next_step),
        rows=extent.rows,
        where=extent.where,
        share=round(share, 3),
        history=hypothesis.history.text,
        path=_path(inquiry, pick, check),
        invariants=_broken_invariants(inquiry, pick, check),
        repair=pick.repair.undoes,
        repair_sql={asset: mask(sql) for asset, sql in inquiry.replayer.stand_ins(pick.repair).items()},
        facts={} if hypothesis.speculative else {k: mask(v) for k, v in pick.repair.facts.items()},
        replays=replays,
        change=next(
            (h.change for h in (hypothesis, *others) if h.change and h.asset == hypothesis.asset),
            None,
        ),
        caveat=mask(explanation.caveat),
        onset=measure_onset(inquiry.session, extent.marked),
        queries=hypothesis.queries,
    )


def measurements(inquiry: Inquiry, pick: Pick, check: str) -> Iterator[Callable[[], object]]:
    """What the write-up of a pick asks, none of which depends on the rest."""
    yield pick.repair.extent
    for rule in _offered(inquiry, pick) or filter(None, [_check_as_rule(inquiry, pick, check)]):
        if inquiry.session.pii.mask_sql(rule.sql) == rule.sql:
            subject = inquiry.replayer.rule(rule.statement, rule.sql, rule.tolerated)
            yield partial(inquiry.replayer.run, subject)
            if not pick.is_probe:
                yield partial(inquiry.replayer.run, subject, [pick.repair])


def _summary(claim: str, extent: Extent) -> str:
    if extent.rows is None:
        return f"{claim}."
    return f"{claim} ({count(extent.rows, 'row')}{f', where {extent.where}' if extent.where else ''})."


def _path(inquiry: Inquiry, pick: Pick, check: str) -> list[str]:
    """The shortest way from the origin to the check, by preference along columns that it reads."""
    origin, reads = pick.hypothesis.asset, inquiry.reads[check]
    starts = [origin] if origin in reads else sorted(pick.repair.assets & reads.keys())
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


def _offered(inquiry: Inquiry, pick: Pick) -> list[Invariant]:
    hypothesis = pick.hypothesis
    declared = [rule for rule in inquiry.declared if rule.asset == hypothesis.asset and not pick.is_probe]
    worded = {rule.id: rule for rule in inquiry.declared}
    offered = {rule.id: worded.get(rule.id, rule) for rule in (*hypothesis.invariants, *declared)}
    return list(offered.values())


def _broken_invariants(inquiry: Inquiry, pick: Pick, check: str) -> list[Invariant]:
    """The rules that are broken now and that the repair mends: those worth promoting."""
    found = [measured for rule in _offered(inquiry, pick) if (measured := _measured(inquiry, pick, rule))]
    if not found and (rule := _check_as_rule(inquiry, pick, check)):
        found = [measured] if (measured := _measured(inquiry, pick, rule)) else []
    return found


def _measured(inquiry: Inquiry, pick: Pick, rule: Invariant) -> Invariant | None:
    if inquiry.session.pii.mask_sql(rule.sql) != rule.sql:
        return None
    subject = inquiry.replayer.rule(rule.statement, rule.sql, rule.tolerated)
    now = inquiry.replayer.run(subject).rows
    if not now or now <= rule.tolerated:
        return None
    left = rule.tolerated if pick.is_probe else inquiry.replayer.run(subject, [pick.repair]).rows
    if left is None or left >= now or left > rule.tolerated + now / 2:
        return None
    return rule.model_copy(update={"violations": now, "tolerated": max(left, rule.tolerated)})


def _check_as_rule(inquiry: Inquiry, pick: Pick, check: str) -> Invariant | None:
    """Where no rule about the origin itself is broken, the failing test can stand guard on it."""
    nodes = inquiry.project.nodes
    test = nodes.get(check)
    if not (test and test.test and test.test.fail_calc == "count(*)" and test.test.error_if == "!= 0"):
        return None
    stored = [
        nodes[a]
        for a in (pick.hypothesis.asset, *sorted(pick.repair.assets))
        if a in nodes and nodes[a].relation
    ]
    if not stored or pick.hypothesis.asset == check:
        return None
    sql = inquiry.replayer.failing_rows(inquiry.replayer.node_subject(check))
    return rules.custom(stored[0], f"the test {test.name} finds no rows", sql, "declared")
