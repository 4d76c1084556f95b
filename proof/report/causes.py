"""One cause for each fault, however many checks saw it."""

from collections.abc import Mapping
from functools import reduce

from rootcase.cases.models.finding import Cause
from rootcase.cases.wording import label
from rootcase.proof.change import Change, Repair
from rootcase.proof.compare.scene import Scene
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.replay.grades import Explanation
from rootcase.proof.report.writeup import write_up
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.sql.tree import all_of, render


def causes_of(
    inquiry: Inquiry, explained: Mapping[str, Explanation], scenes: Mapping[str, Scene]
) -> list[Cause]:
    faults: list[list[Change]] = []
    for change in dict.fromkeys(change for each in explained.values() for change in each.changes):
        same = next((each for each in faults if _same_fault(each[0], change)), None)
        if same is None:
            faults.append(same := [])
        same.append(change)
    by_key: dict[str, list[tuple[Cause, Change]]] = {}
    for fault in faults:
        cause = write_up(inquiry, fault, explained, scenes)
        by_key.setdefault(cause.key, []).append((cause, fault[0]))
    causes = [parts[0][0] if len(parts) == 1 else _together(inquiry, parts) for parts in by_key.values()]
    return [_doubted_below(inquiry, cause, causes) for cause in causes]


def _doubted_below(inquiry: Inquiry, cause: Cause, causes: list[Cause]) -> Cause:
    """An incremental model that has taken in a fault differs from its full refresh because of that fault."""
    above = (
        set(inquiry.project.upstream(cause.asset)) - {cause.asset}
        if cause.kind == "incremental_drift"
        else ()
    )
    if (other := next((each for each in causes if each.asset in above), None)) is None:
        return cause
    caveat = f"It may only be an effect of the fault in {label(other.asset)}, which it reads."
    return cause.model_copy(update={"grade": "verified", "witness": "", "caveat": caveat})


def _same_fault(one: Change, other: Change) -> bool:
    """Two changes in one place are the same fault, unless they share no row."""
    if one.origin != other.origin or not (one.marked and other.marked) or one.claim == other.claim:
        return one.origin == other.origin
    flags = [flag for each in (one.marked, other.marked) if (flag := each.flag) is not None]
    try:
        return len(flags) < 2 or bool(one.marked.table.count([all_of(flags)], "the rows of two changes")[0])
    except QueryError:
        return True


def _together(inquiry: Inquiry, parts: list[tuple[Cause, Change]]) -> Cause:
    """Faults of one kind in one place are one cause, which tells each of them."""
    causes = sorted(
        (cause for cause, _ in parts), key=lambda each: (each.grade == "proven", -(each.rows or 0))
    )
    lead = causes[0]
    rewrites = [r.rows[lead.asset] for _, c in parts if (r := c.repair or c.probe) and lead.asset in r.rows]
    both = Repair("", {lead.asset: lambda rows: reduce(lambda given, each: each(given), rewrites, rows)})
    mask = inquiry.session.pii.mask_sql
    return lead.model_copy(
        update={
            "summary": " ".join(each.summary for each in causes),
            "rows": sum(each.rows or 0 for each in causes) or None,
            "where": " or ".join(f"({c.where})" for c in causes) if all(c.where for c in causes) else None,
            "share": min(1.0, sum(each.share or 0 for each in causes)) or None,
            "witness": lead.witness and "; ".join(dict.fromkeys(each.witness for each in causes)),
            "invariants": list({rule.id: rule for each in causes for rule in each.invariants}.values()),
            "replays": list({replay.check: replay for each in causes for replay in each.replays}.values()),
            "repair_sql": {a: mask(render(sql)) for a, sql in inquiry.replayer.stand_ins(both).items()},
            "facts": {k: v for k, v in lead.facts.items() if all(c.facts.get(k) == v for c in causes)},
            "onset": None,
            "contrast": None,
        }
    )
