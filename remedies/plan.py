"""From a case's causes to its remedies, with the tested fixes first."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Cause
from rootcase.cases.models.remedy import Patch, Remedy
from rootcase.cases.wording import listed
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.inquiry import BudgetSpentError, Inquiry
from rootcase.remedies.draft import Draft, NoPatch, together
from rootcase.remedies.editing import files
from rootcase.remedies.kinds import (
    add_test,
    advice,
    follow_rename,
    operations,
    patch_model,
    revert,
    update_test,
)
from rootcase.remedies.trial import try_patch
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.privacy.masking import MASK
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
    answered = {remedy.cause for remedy in planned} | _fixed(planned, case.causes)
    unanswered = [cause for cause in case.causes if cause.assumption and cause.key not in answered]
    planned = [_remedy(cause, advice.on_code(cause)) for cause in unanswered] + planned
    planned += _renames(session, project, case, {each.cause for each in planned if each.is_fix})
    seen: Counter[str] = Counter()
    planned.sort(key=lambda remedy: not remedy.is_fix)
    for remedy in planned:
        seen[remedy.kind] += 1
        remedy.id += f"-{seen[remedy.kind]}" if seen[remedy.kind] > 1 else ""
    return planned


def _fixed(remedies: list[Remedy], causes: list[Cause]) -> set[str]:
    """The keys of the causes whose checks all clear. A patch for several causes names only the first."""
    cleared = {replay.check for remedy in remedies if remedy.is_fix for replay in remedy.replays}
    return {cause.key for cause in causes if (checks := advice.checks_of(cause)) and cleared >= set(checks)}


def _fixes(inquiry: Inquiry, causes: list[Cause]) -> list[Remedy]:
    drafts = [(cause, draft) for cause in causes for propose in FIXES for draft in propose(inquiry, cause)]
    patches = [(cause, draft) for cause, draft in drafts if draft.files]
    # Causes that share a check clear it only together, so their patches are tried as one.
    if len(patches) > 1 and (whole := together([draft for _, draft in patches])):
        remedy = _tested(inquiry, [cause for cause, _ in patches], whole)
        if remedy.is_fix:
            return [remedy, *(_remedy(cause, draft) for cause, draft in drafts if not draft.files)]
    return [
        _tested(inquiry, [cause], draft) if draft.files else _remedy(cause, draft) for cause, draft in drafts
    ]


def _tested(inquiry: Inquiry, causes: list[Cause], draft: Draft) -> Remedy:
    named = {check for cause in causes for check in advice.checks_of(cause)}
    try:
        tested = try_patch(inquiry, draft, [check for check in inquiry.checks if check.id in named])
        patch = _patch(inquiry.project, inquiry.session, draft)
    except NoPatch as reason:
        return _remedy(causes[0], draft.without_patch(reason))
    draft = replace(draft, command=operations.rebuild(inquiry.project, tested.altered))
    if tested.out_of_reach:
        names = listed([check.name for check in tested.out_of_reach])
        draft.detail += (
            f" It does not clear {names}."
            if draft.kind == "update_test"
            else f" No edit to a model can clear {names}, which reads the faulty table itself."
        )
    measured = {"patch": patch, "replays": tested.replays, "effects": tested.effects}
    return _remedy(causes[0], draft).model_copy(update=measured)


def _new_tests(inquiry: Inquiry, causes: list[Cause]) -> list[Remedy]:
    found = []
    for cause in (cause for cause in causes if not cause.assumption):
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
    advised = [cause.assumption, cause.next_step] if cause.assumption and not draft.files else []
    return Remedy(
        id=draft.kind,
        kind=draft.kind,
        cause=cause.key,
        title=draft.title,
        detail=" ".join(filter(None, [*advised, draft.detail])),
        assets=draft.assets,
        command=draft.command,
        sql=draft.sql,
        contains_only=draft.contains_only,
    )
