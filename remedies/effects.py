"""What a patch changes in the models below it, measured by replaying each without it and with it."""

from contextlib import suppress

from rootcase.cases.wording import count, listed
from rootcase.proof.change import Repair
from rootcase.proof.inquiry import BudgetSpentError, Inquiry
from rootcase.remedies.draft import NoPatch
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.turns import for_each

MAX_MEASURED = 12
MAX_NAMED = 6


def effects_of(inquiry: Inquiry, repair: Repair) -> list[str]:
    """A sentence for each model that changes, parents first, and then for those that were left out."""
    project = inquiry.project
    below = project.downstream(*repair.assets)
    nodes = [project.nodes[asset] for asset in project.upstream(*sorted(below)) if asset in below]
    models = [node for node in nodes if node.kind in ("model", "snapshot")]
    if not models:
        return ["No model's rows."]
    hidden = project.downstream(*(node.id for node in models if _is_read_as_stored(inquiry, repair, node)))
    reached = [node for node in models if node.id not in hidden]

    def measure(model: Node) -> str | None:
        with suppress(BudgetSpentError):
            return _effect(inquiry, repair, model)
        return None

    effects = zip(reached, for_each(measure, reached[:MAX_MEASURED]), strict=False)
    measured = {model.label: effect for model, effect in effects if effect is not None}
    others = {
        "No row of {}.": [name for name, effect in measured.items() if not effect],
        "Not measured in {}.": [node.label for node in reached if node.label not in measured],
        "Not measured in {}, which a replay reads as stored.": [n.label for n in models if n.id in hidden],
    }
    return [f"In {name}, {effect}." for name, effect in measured.items() if effect] + [
        sentence.format(listed(names, MAX_NAMED)) for sentence, names in others.items() if names
    ]


def _is_read_as_stored(inquiry: Inquiry, repair: Repair, node: Node) -> bool:
    kept = repair.keeps_increments and node.materialized == "incremental" and node.id not in repair.code
    return kept or inquiry.replayer.template(node.id) is None


def _effect(inquiry: Inquiry, repair: Repair, model: Node) -> str | None:
    """Empty if no row changes, and None if that could not be measured."""
    replayer = inquiry.replayer
    try:
        return _in_words(*replayer.alters(model.id, [repair]))
    except QueryError:
        subject = replayer.node_subject(model.id)
        before, after = (replayer.run(subject, [repair], control=each) for each in (True, False))
    if before.undecided or after.undecided or before.passes == after.passes:
        return None
    if before.passes:
        raise NoPatch(f"it clears the check, but breaks {model.label}")
    return "the SQL runs, which fails without the patch"


def _in_words(total: int, gone: int, new: int) -> str:
    """Rows are compared whole, so one that changed is both gone and new."""
    if not gone:
        return f"it adds {count(new, 'row')} to {total:,}" if new else ""
    rows = f"{gone:,} of {count(total, 'row')}"
    if new in (0, gone):
        return f"it {'changes' if new else 'removes'} {rows}"
    return f"it changes or removes {rows}, and there are then {total - gone + new:,}"
