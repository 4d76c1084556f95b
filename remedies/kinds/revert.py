"""Takes back the change to a model, macro, var, seed or test."""

from collections.abc import Iterator

from rootcase.cases.models.finding import Cause
from rootcase.cases.wording import label
from rootcase.proof.code.history import find_changes, shown
from rootcase.proof.code.inputs import tidy
from rootcase.proof.code.record import is_private
from rootcase.proof.code.revision import Revision
from rootcase.proof.code.seeds import Sheet, as_select
from rootcase.proof.inquiry import Inquiry
from rootcase.remedies.draft import Draft, NoPatch, together
from rootcase.remedies.editing import files, properties
from rootcase.warehouse.dbt.compile.jinja import Variant
from rootcase.warehouse.sql.tree import written


def propose(inquiry: Inquiry, cause: Cause) -> Iterator[Draft]:
    if cause.kind not in ("code_change", "seed_change", "check_change") or cause.change is None:
        return
    commit = f" in commit {cause.change.commit[:8]}" if cause.change.commit else ""
    detail = "If the change was meant, correct it instead."
    draft = Draft("revert", f"Revert the change to {cause.change.path}{commit}", detail, [cause.asset])
    changes = [change for change in _changes(inquiry, cause.asset) if change.path == cause.change.path]
    same = [change for change in changes if shown(inquiry, change).diff == cause.change.diff]
    try:
        if cause.grade != "proven":
            raise NoPatch("a replay did not prove that this change is the cause")
        if not changes:
            raise NoPatch("the change is no longer in the project")
        parts = [_reverted(inquiry, (same or changes)[0], draft)]
        parts += [_along(inquiry, asset) for asset in dict.fromkeys(cause.facts.get("with", "").split())]
        if (whole := together(parts)) is None:
            raise NoPatch("two edits to one file must be reverted together")
        yield whole
    except NoPatch as reason:
        yield draft.without_patch(reason)


def _changes(inquiry: Inquiry, asset: str) -> list[Revision]:
    nodes = [node for node in inquiry.path if node.id == asset] or inquiry.path
    found = find_changes(inquiry, [node for node in nodes if node.kind != "source"])
    return [change for change in found if change.key[0] == "var" or change.key[1] == asset]


def _along(inquiry: Inquiry, asset: str) -> Draft:
    """Takes back an edit that made up for the faulty one, and would be a fault without it."""
    changes = _changes(inquiry, asset)
    if not changes:
        raise NoPatch(f"the change to {label(asset)} is no longer in the project")
    # A change of several commits is listed after its parts.
    change = max(reversed(changes), key=lambda each: (each.key[1] == asset, each.strength))
    detail = f"{label(asset)} was edited to go with it, so both are reverted."
    return _reverted(inquiry, change, Draft("revert", f"also the one to {change.path}", detail, [asset]))


def _reverted(inquiry: Inquiry, change: Revision, draft: Draft) -> Draft:
    project, (what, key), variant = inquiry.project, change.key, change.variant
    if variant is None or change.path.startswith("dbt_packages/"):
        raise NoPatch("the earlier text is not known, or belongs to a package")
    if variant.gone:
        raise NoPatch(f"the earlier code reads {', '.join(variant.gone)}, which must be restored too")
    present, node = files.read(project.root, change.path), project.nodes.get(key)
    if what == "var":
        if key not in variant.variables or key in inquiry.replayer.full_refresh.compiler.variables.given:
            raise NoPatch(f"the var {key} was unset, or is given with --vars")
        text, draft.variant = properties.with_var(present, project.name, key, variant.variables[key]), variant
    elif what == "spec" and node and node.test and node.test.attached_to:
        tested, draft.variant = project.nodes[node.test.attached_to], variant
        text = change.files.get(change.path) or properties.with_spec(
            present, tested, node.test, variant.specs[key]
        )
    elif change.path not in change.files or (node and tidy(present) != tidy(node.source_code)):
        raise NoPatch(f"{change.path} was edited after the last dbt run, so run dbt again")
    else:
        text = change.files[change.path]
        # A macro that the earlier code needs counts only if the patch brings it back.
        macros = {name: source for name, source in variant.macros.items() if source in text}
        draft.variant = Variant(sources=variant.sources, macros=macros)
    if node and node.kind == "seed" and node.relation:
        if is_private(inquiry.session, node):
            raise NoPatch("the seed holds PII")
        types = inquiry.session.warehouse.columns(node.relation) or {}
        select = as_select(Sheet.of(text, node), Sheet.of(node.source_code, node), types)
        draft.variant, draft.rows = Variant(), {node.id: lambda _: written(select)}
    draft.files = {change.path: files.padded_like(present, text)}
    return draft
