"""Undoes a fault in a table where the first models read it."""

from collections.abc import Iterator
from contextlib import suppress

from rootcase.cases.finding import Cause
from rootcase.cases.wording import listed
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.remedies import files
from rootcase.proof.remedies.draft import Draft, NoPatch
from rootcase.proof.remedies.jinja import for_project, read_through
from rootcase.proof.remedies.selects import Select, selects_for
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.compile_jinja import Variant
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.masking import MASK

MAX_LINES = 60


def propose(inquiry: Inquiry, cause: Cause) -> Iterator[Draft]:
    origin = inquiry.project.nodes.get(cause.asset)
    if cause.grade != "proven" or not (cause.facts and origin and origin.relation):
        return
    selects = selects_for(
        cause, origin.relation.sql, inquiry.session.warehouse.columns(origin.relation) or {}
    )
    if selects:
        draft = Draft("patch_model", selects[0].title, "", [origin.id])
        try:
            yield _patched(inquiry, cause, origin, selects)
        except NoPatch as reason:
            yield draft.without_patch(reason)


def _patched(inquiry: Inquiry, cause: Cause, origin: Node, selects: list[Select]) -> Draft:
    project = inquiry.project
    if any(MASK in fact for fact in cause.facts.values()):
        raise NoPatch("it would hold values of a PII column")
    select = next((each for each in selects[:-1] if _is_the_repair(inquiry, cause, each)), selects[-1])
    written = for_project(select.sql, inquiry.session)
    if written.count("\n") > MAX_LINES:
        raise NoPatch("no short rule tells the faulty rows from the rest")
    edited, left = edit_readers(project, origin, written, select.title)
    models = [project.nodes[model] for model in edited]
    detail = [f"It edits {listed([model.name for model in models])}.", select.warning]
    if left:
        detail.append(f"It cannot edit {listed(left)}, where the fault stays.")
    if origin.kind == "source":
        detail.append(
            f"This only contains the fault: {origin.label} still has it, and its owner should know."
        )
    return Draft(
        "patch_model",
        select.title,
        " ".join(filter(None, detail)),
        list(edited),
        {model.path: edited[model.id] for model in models},
        Variant(sources=edited),
        contains_only=origin.kind == "source",
    )


def edit_readers(project: Project, origin: Node, select: str, title: str) -> tuple[dict[str, str], list[str]]:
    """The new source of each model that can read the SELECT for the origin, and the names of the rest."""
    children = (project.nodes[child] for child in project.children[origin.id])
    readers = [node for node in children if node.kind in ("model", "snapshot")]
    edited: dict[str, str] = {}
    for model in readers:
        if model.kind == "model" and model.package == project.name and model.path.endswith(".sql"):
            text = files.read(project.root, model.path)
            comment = f"{' '.join(title.split())}, until it is corrected.".replace("{", "(")
            if (patched := read_through(text, origin, select, comment, project)) != text:
                edited[model.id] = patched
    if not edited:
        raise NoPatch(
            f"no SQL model of this project selects from {origin.label} with a plain ref() or source()"
        )
    return edited, [node.name for node in readers if node.id not in edited]


def _is_the_repair(inquiry: Inquiry, cause: Cause, select: Select) -> bool:
    """A plainer rule will do only if it touches no row that the proven repair leaves alone."""
    with suppress(QueryError, KeyError):
        marks = "SELECT count(*), sum(hash(r)) FROM (\n{}\n) AS r"
        sql = f"{marks.format(select.sql)} EXCEPT {marks.format(cause.repair_sql[cause.asset])}"
        return not inquiry.ask(sql, "whether a plainer rule gives the repaired rows").rows
    return False
