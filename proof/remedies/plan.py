"""From a case's causes to its remedies, with the tested fixes first."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from rootcase.cases.case import Case
from rootcase.cases.finding import Cause
from rootcase.cases.remedy import Patch, Remedy
from rootcase.cases.wording import listed
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.inquiry import BudgetSpentError, Inquiry
from rootcase.proof.remedies import (
    add_test,
    files,
    follow_rename,
    operations,
    patch_model,
    revert,
    update_test,
)
from rootcase.proof.remedies.draft import Draft, NoPatch
from rootcase.proof.remedies.trial import try_patch
from rootcase.warehouse.dbt.compile_jinja import Variant
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.masking import MASK
from rootcase.warehouse.session import Session

FIXES = (revert.propose, patch_model.propose, update_test.propose)


def plan_remedies(
    session: Session | None,
    case: Case,
    baseline: Baseline,
    *,
    start_dbt: bool = False,
    project: Project | None = None,
) -> list[Remedy]:
    """With no session, as for a case about DataHub's metadata alone, no patch is tested."""
    project = session.project if session else project
    planned = [_remedy(cause, draft) for cause in case.causes for draft in operations.propose(project, cause)]
    if session:
        inquiry = Inquiry(session, case.checks, [], baseline)
        inquiry.replayer.full_refresh.starts_dbt = start_dbt
        with suppress(BudgetSpentError):
            planned = _fixes(inquiry, case.causes) + planned
            planned += _new_tests(inquiry, case.causes)
    planned += _renames(session, project, case, {each.cause for each in planned if each.is_fix})
    seen: Counter[str] = Counter()
    planned.sort(key=lambda remedy: not remedy.is_fix)
    for remedy in planned:
        seen[remedy.kind] += 1
        remedy.id += f"-{seen[remedy.kind]}" if seen[remedy.kind] > 1 else ""
    return planned


def _fixes(inquiry: Inquiry, causes: list[Cause]) -> list[Remedy]:
    drafts = [(cause, draft) for cause in causes for propose in FIXES for draft in propose(inquiry, cause)]
    patches = [(cause, draft) for cause, draft in drafts if draft.files]
    # Causes that share a check clear it only together, so their patches are tried as one.
    if len(patches) > 1 and (whole := _together([draft for _, draft in patches])):
        remedy = _tested(inquiry, [cause for cause, _ in patches], whole)
        if remedy.is_fix:
            return [remedy, *(_remedy(cause, draft) for cause, draft in drafts if not draft.files)]
    return [
        _tested(inquiry, [cause], draft) if draft.files else _remedy(cause, draft) for cause, draft in drafts
    ]


def _together(drafts: list[Draft]) -> Draft | None:
    edited = {path: text for draft in drafts for path, text in draft.files.items()}
    if len(edited) < sum(len(draft.files) for draft in drafts):
        return None
    variants = [draft.variant for draft in drafts]
    return Draft(
        drafts[0].kind,
        "; ".join(draft.title for draft in drafts),
        " ".join(draft.detail for draft in drafts),
        [asset for draft in drafts for asset in draft.assets],
        edited,
        Variant(
            sources={key: value for each in variants for key, value in each.sources.items()},
            macros={key: value for each in variants for key, value in each.macros.items()},
            specs={key: value for each in variants for key, value in each.specs.items()},
            variables={key: value for each in variants for key, value in each.variables.items()},
        ),
        {key: value for draft in drafts for key, value in draft.rows.items()},
        contains_only=any(draft.contains_only for draft in drafts),
    )


def _tested(inquiry: Inquiry, causes: list[Cause], draft: Draft) -> Remedy:
    named = {replay.check for cause in causes for replay in cause.replays}
    try:
        tested = try_patch(inquiry, draft, [check for check in inquiry.checks if check.id in named])
        patch = _patch(inquiry.project, inquiry.session, draft)
    except NoPatch as reason:
        return _remedy(causes[0], draft.without_patch(reason))
    draft = replace(draft, command=operations.rebuild(inquiry.project, tested.altered))
    if tested.out_of_reach:
        names = listed([check.name for check in tested.out_of_reach])
        draft.detail += f" No edit to a model can clear {names}, which reads the faulty table itself."
    return _remedy(causes[0], draft).model_copy(update={"patch": patch, "replays": tested.replays})


def _new_tests(inquiry: Inquiry, causes: list[Cause]) -> list[Remedy]:
    found = []
    for cause in causes:
        for draft in add_test.propose(inquiry, cause):
            with suppress(NoPatch):
                patch = _patch(inquiry.project, inquiry.session, draft)
                found.append(_remedy(cause, draft).model_copy(update={"patch": patch}))
    return found


def _renames(session: Session | None, project: Project | None, case: Case, fixed: set[str]) -> list[Remedy]:
    """An untested draft for each likely rename that has no tested patch."""
    found = []
    for alarm in (each for each in case.alarms if each.column and each.renamed_to):
        at_origin = [cause for cause in case.causes if cause.asset in (alarm.origin, alarm.node)]
        cause = next((c for c in at_origin if (c.column or "").lower() == (alarm.column or "").lower()), None)
        if cause is None or cause.key in fixed:
            continue
        try:
            if project is None or alarm.node not in project.nodes:
                raise NoPatch("no dbt project here holds the table")
            draft = follow_rename.in_project(project, project.nodes[alarm.node], alarm)
            found.append(_remedy(cause, draft).model_copy(update={"patch": _patch(project, session, draft)}))
        except NoPatch as reason:
            found.append(_remedy(cause, follow_rename.as_sql(alarm, reason)))
    return found


def _patch(project: Project, session: Session | None, draft: Draft) -> Patch:
    """A masked patch would not apply, and the case keeps whole files, so one with PII is withheld."""
    patch = files.patch_of(project.root, draft.files)
    texts = (patch.diff, *draft.files.values())
    if any(MASK in text or (session and session.pii.mask_sql(text) != text) for text in texts):
        raise NoPatch(f"a patch to {listed(list(draft.files))} would show PII, so make the edit by hand")
    return patch


def _remedy(cause: Cause, draft: Draft) -> Remedy:
    return Remedy(
        id=draft.kind,
        kind=draft.kind,
        cause=cause.key,
        title=draft.title,
        detail=draft.detail,
        assets=draft.assets,
        command=draft.command,
        sql=draft.sql,
        contains_only=draft.contains_only,
    )
