"""What a patch changes in the models below it, measured by replaying each without it and with it."""

from contextlib import suppress
from functools import partial

from rootcase.cases.wording import listed
from rootcase.proof.change import Repair
from rootcase.proof.inquiry import BudgetSpentError, Inquiry
from rootcase.proof.replay.difference import Comparison, Side, key_of
from rootcase.proof.replay.questions import answer
from rootcase.remedies.draft import NoPatch
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.tree import no_rows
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

    measured: dict[str, str] = {}
    with suppress(BudgetSpentError):
        measured = _measured(inquiry, repair, reached[:MAX_MEASURED])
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


def _measured(inquiry: Inquiry, repair: Repair, models: list[Node]) -> dict[str, str]:
    """Empty for a model in which no row changes."""
    replayer = inquiry.replayer
    plans = [
        replayer.plan(prefix, [repair], control=prefix == "unpatched") for prefix in ("unpatched", "patched")
    ]

    def side(model: Node, control: bool) -> Side:
        rows = replayer.failing_rows(replayer.node_subject(model.id), [repair], control=control)
        shape = inquiry.ask(no_rows(rows), f"the columns of {model.id}")
        return Side(plans[not control].rows(model.id), dict(zip(shape.columns, shape.types, strict=True)))

    def comparison(number: int) -> Comparison | None:
        with suppress(QueryError):
            before, after = for_each(partial(side, models[number]), (True, False))
            return Comparison(
                f"compared_{number}", before, after, key_of(inquiry.project, models[number]), None
            )
        return None

    comparisons = for_each(comparison, range(len(models)))
    questions = [question for each in comparisons if each for question in each.questions]
    shared = inquiry.session.warehouse.adapter.shares_ctes
    answer(
        inquiry.ask,
        [*plans[0].ctes, *plans[1].ctes],
        questions,
        "rows that change with the patch",
        shared=shared,
    )
    effects = (_effect(inquiry, repair, *each) for each in zip(models, comparisons, strict=True))
    return {model.label: effect for model, effect in zip(models, effects, strict=True) if effect is not None}


def _effect(inquiry: Inquiry, repair: Repair, model: Node, comparison: Comparison | None) -> str | None:
    """None if it could not be measured."""
    with suppress(QueryError):
        if comparison:
            return "" if (found := comparison.read()).is_none else f"it {found.words}"
    subject = inquiry.replayer.node_subject(model.id)
    before, after = (inquiry.replayer.run(subject, [repair], control=each) for each in (True, False))
    if before.undecided or after.undecided or before.passes == after.passes:
        return None
    if before.passes:
        raise NoPatch(f"it clears the check, but breaks {model.label}")
    return "the SQL runs, which fails without the patch"
