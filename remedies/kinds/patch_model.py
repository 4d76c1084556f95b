"""Undoes a proven fault in a table, or leaves out its history, where the first models read it."""

from collections.abc import Iterator

from rootcase.cases.models.finding import Cause
from rootcase.cases.wording import listed
from rootcase.proof.inquiry import Inquiry
from rootcase.remedies.draft import Draft, NoPatch
from rootcase.remedies.editing import files
from rootcase.remedies.editing.jinja import for_project, read_through
from rootcase.remedies.editing.selects import plainest
from rootcase.remedies.kinds import advice
from rootcase.warehouse.dbt.compile.jinja import Variant
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.tree import Expr, relation, render, tree, written_value

MAX_LINES = 40
MAX_CHARACTERS = 2000
_APPLIED_TWICE = ("scale", "sign", "offset", "clock_shift", "swapped")
"""The kinds whose repair would spoil a row that has been corrected."""


def propose(inquiry: Inquiry, cause: Cause) -> Iterator[Draft]:
    origin, facts = inquiry.project.nodes.get(cause.asset), cause.facts
    if not (origin and origin.relation):
        return
    try:
        if "keep" in facts:
            draft = advice.on_code(cause)
            draft.detail = "Leave it out of a model that needs the earlier versions."
            rows, current = relation(origin.relation.sql), written_value(facts["keep"])
            select = tree("SELECT * FROM {} AS t WHERE {}", rows, current)
            yield _patched(inquiry, origin, select, draft, draft.title)
        elif "patch" in facts and cause.grade == "proven" and not cause.assumption:
            draft = Draft("patch_model", facts["patch"], _warnings(cause, origin), [origin.id])
            draft.contains_only = origin.kind == "source"
            select = plainest(inquiry, cause, origin.relation)
            yield _patched(inquiry, origin, select, draft, f"{draft.title}, until it is corrected")
    except NoPatch as reason:
        yield draft.without_patch(reason)


def _warnings(cause: Cause, origin: Node) -> str:
    told = []
    if cause.kind in _APPLIED_TWICE:
        told.append("Take the patch out when the rows are corrected, or it makes them wrong again.")
    if cause.kind == "duplicates" and "distinct" not in cause.facts:
        told.append("A real repeat that agrees in the same columns is dropped too.")
    if origin.kind == "source":
        told.append(f"This is a workaround: {origin.label} still has the fault, and its owner should know.")
    return " ".join(told)


def _patched(inquiry: Inquiry, origin: Node, select: Expr, draft: Draft, comment: str) -> Draft:
    project, written = inquiry.project, for_project(render(select), inquiry.session)
    if written.count("\n") > MAX_LINES or len(written) > MAX_CHARACTERS:
        raise NoPatch("no short rule tells the faulty rows from the rest")
    edited, left = edit_readers(project, origin, written, comment)
    models = [project.nodes[model] for model in edited]
    unedited = f" It cannot edit {listed(left)}, which will read the table as it is." if left else ""
    draft.detail = f"It edits {listed([model.name for model in models])}.{unedited} {draft.detail}".strip()
    draft.assets, draft.variant = list(edited), Variant(sources=edited)
    draft.files = {model.path: edited[model.id] for model in models}
    return draft


def edit_readers(project: Project, origin: Node, select: str, note: str) -> tuple[dict[str, str], list[str]]:
    """The new source of each model that can read the SELECT for the origin, and the names of the rest."""
    children = (project.nodes[child] for child in project.children[origin.id])
    readers = [node for node in children if node.kind in ("model", "snapshot")]
    edited: dict[str, str] = {}
    for model in readers:
        if model.kind == "model" and model.package == project.name and model.path.endswith(".sql"):
            text = files.read(project.root, model.path)
            comment = f"{' '.join(note.split())}.".replace("{", "(")
            if (patched := read_through(text, origin, select, comment, project)) != text:
                edited[model.id] = patched
    if not edited:
        raise NoPatch(
            f"no SQL model of this project selects from {origin.label} with a plain ref() or source()"
        )
    return edited, [node.name for node in readers if node.id not in edited]
