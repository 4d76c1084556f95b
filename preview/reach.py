"""Who would feel an edit, and the earlier incidents that it would bring back."""

from collections.abc import Iterator, Set
from concurrent.futures import wait

from rootcase.activities import threads
from rootcase.cases.models.case import Case, Context
from rootcase.cases.models.finding import Cause
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.errors import TransientError
from rootcase.preview.edits import Edit
from rootcase.preview.report import Failure, Reached, Recurrence
from rootcase.warehouse.dbt.nodes import Project

_CONSUMERS = ("dashboard", "chart", "mlModel", "mlModelGroup", "mlFeature", "exposure")


def exposures(project: Project, moved: Set[str]) -> list[Reached]:
    """`moved` has every node whose rows are not shown to stay the same."""
    return [
        Reached(
            id=node.id,
            name=node.name,
            type=str(node.config.get("type") or "exposure"),
            owners=list(node.owners),
        )
        for node in project.nodes.values()
        if node.kind == "exposure" and not moved.isdisjoint(node.parents)
    ]


def in_catalog(settings: Settings, store: Store, project: Project, moved: Set[str]) -> list[Reached]:
    """Raises `UserError` or `TransientError` if the catalog does not answer."""
    from rootcase.connectors.datahub import open_catalog
    from rootcase.connectors.datahub.context.gather import fetch_context

    causes = [Cause(asset=each, kind="code_change", grade="verified", summary="") for each in sorted(moved)]
    catalog, seconds = open_catalog(settings, store), settings.catalog.wait_seconds
    asking = threads.start(
        lambda: fetch_context(catalog, project, Case(id="check", checks=[], causes=causes))
    )
    if wait([asking], seconds if settings.catalog.url else None).not_done:
        raise TransientError(f"DataHub did not answer within {seconds:g} s.")
    return list(_consumers(asking.result(), project, moved))


def _consumers(context: Context, project: Project, moved: Set[str]) -> Iterator[Reached]:
    """The walk does not go on through a model that gives the same rows."""
    reached = set(moved)
    while (
        more := {to for start, to in context.edges if start in reached and to not in project.nodes} - reached
    ):
        reached |= more
    for asset in context.blast_radius:
        if asset.id in reached and asset.type in _CONSUMERS:
            yield Reached(id=asset.id, name=asset.name, type=asset.type, owners=asset.owners)


def recurrences(
    store: Store, warehouse: str, edits: list[Edit], failures: list[Failure]
) -> Iterator[Recurrence]:
    failing = {each.check: each for each in failures}
    for case in store.list(["acknowledged", "resolved"]):
        same = [failing[check.id] for check in case.checks if check.id in failing]
        blamed = {hunk.asset for failure in same for hunk in failure.hunks}
        for cause in case.causes if case.warehouse in ("", warehouse) else ():
            if cause.change and any(_repeats(edit, cause.change.path, cause.change.diff) for edit in edits):
                why = "The edit makes the same change again."
            elif not failing.keys().isdisjoint(case.promoted):
                why = "An assertion that it left would fail."
            elif blamed.intersection(cause.path):
                why = f"{same[0].name} would fail again, through an edit on the same path."
            else:
                continue
            yield Recurrence(case=case.id, summary=cause.summary, why=why)
            break


def _repeats(edit: Edit, path: str, diff: str) -> bool:
    gone, come = (
        {line[1:].strip() for line in diff.splitlines()[2:] if line[:1] == mark} - {""} for mark in "-+"
    )
    before, after = ({line.strip() for line in text.splitlines()} for text in (edit.before, edit.after))
    return (
        edit.path == path
        and bool(gone | come)
        and come - gone <= after - before
        and gone - come <= before - after
    )
