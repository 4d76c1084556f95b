"""A known non-problem does not page again, so long as it is in the rows that were dismissed.

Silence is the one thing that a forged post-mortem could gain, since a recipe is tested and a dismissal
cannot be. So a dismissal counts only from this store, or from a document signed with the shared key.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from rootcase.activities.step import note
from rootcase.cases.models.audit import record
from rootcase.cases.models.case import Case, Context, Verdict, now
from rootcase.cases.models.progress import Progress
from rootcase.cases.store import Store, claim_keys
from rootcase.config.settings import Settings
from rootcase.connectors.datahub.postmortems.record import PostMortem, check_key, rows_digest
from rootcase.connectors.llm import template


@dataclass(frozen=True)
class _Earlier:
    """An incident with the same cause, from the store or from the catalog."""

    case_id: str
    at: datetime
    dismissal: Verdict | None
    trusted: bool
    sizes: dict[str, int | None]
    rows: dict[str, list[int]] | str
    """The marks of its rows. The catalog has only their digest."""
    context: Context | None = None
    """Its owners and blast radius, if the store has them and its causes were in the same assets."""


def mute_if_dismissed(
    settings: Settings, store: Store, case: Case, progress: Progress, remembered: Iterable[PostMortem]
) -> None:
    """Call it while editing a case that has just been opened. Only the latest word on its cause counts."""
    earlier = _latest(settings, store, case, remembered)
    if not (earlier and (dismissal := earlier.dismissal)):
        return
    said = f"Case {earlier.case_id} was dismissed by {dismissal.by}"
    said += f': "{dismissal.reason}".' if dismissal.reason else "."
    if objection := _objection(settings, case, earlier):
        case.memory_notes.append(f"{said} That does not close this case, because {objection}.")
    else:
        case.memory_notes.append(f"{said} These are the same rows, so nobody was paged.")
        case.status, case.verdict, case.muted_by = "dismissed", dismissal, earlier.case_id
        case.context = earlier.context
        case.diagnosis = template.write(case)
        progress.fetched = progress.diagnosed = progress.proposed = progress.filed = progress.revision
        record(case, "dismiss", "done", detail=case.memory_notes[-1])
    note(case, "memory", case.memory_notes[-1])


def stays_dismissed(settings: Settings, store: Store, case: Case) -> bool:
    """Whether a dismissal in this store would mute it."""
    earlier = _latest(settings, store, case, ())
    return bool(earlier and earlier.dismissal and not _objection(settings, case, earlier))


def would_mute_until(settings: Settings, case: Case) -> datetime | None:
    """Until when dismissing the case would keep the same failure quiet. None if it would not."""
    lasts = timedelta(days=settings.memory.dismissal_days)
    if case.by_patrol:  # The patrol counts from the verdict, and knows no rows.
        return now() + lasts if lasts else None
    return None if _objection(settings, case, _stored(case, case)) else case.opened_at + lasts


def _latest(
    settings: Settings, store: Store, case: Case, remembered: Iterable[PostMortem]
) -> _Earlier | None:
    known = [*_in_store(store, case), *_in_catalog(settings, store, case, remembered)]
    return max(known, key=lambda each: each.at, default=None)


def _objection(settings: Settings, case: Case, earlier: _Earlier) -> str | None:
    days, sizes = settings.memory.dismissal_days, _sizes(case)
    if not earlier.trusted:
        return "only a document says so, and it is not signed with this installation's ROOTCASE_MEMORY_KEY"
    if now() - earlier.at >= timedelta(days=days):
        return f"a dismissal lasts {days:g} days"
    if not sizes.keys() <= earlier.sizes.keys():
        return "it has a check or a cause that the dismissed one lacked"
    for name, rows in sizes.items():
        before = earlier.sizes[name]
        if rows is None or before is None:
            # A changed model has no count of rows, but its checks do.
            if rows != before or name not in {cause.key for cause in case.causes}:
                return "its size could not be compared"
        elif rows > before:
            return f"it has grown from {before:,} to {rows:,} rows"
    if not _covers(earlier.rows, case):
        return "other rows fail now" if earlier.rows else "it does not say which rows it was about"
    return None


def _covers(dismissed: dict[str, list[int]] | str, case: Case) -> bool:
    if isinstance(dismissed, str) or not case.row_marks:
        return bool(dismissed) and dismissed == rows_digest(case)
    return all(set(marks) <= set(dismissed.get(name, ())) for name, marks in case.row_marks.items())


def _in_store(store: Store, case: Case) -> Iterable[_Earlier]:
    # A muted case is no one's verdict: it must neither renew a dismissal nor move its size.
    for other in store.claimants(claim_keys(case)):
        if other.id != case.id and not other.muted_by and other.shares_warehouse(case):
            yield _stored(other, case)


def _stored(other: Case, case: Case) -> _Earlier:
    verdict = other.verdict if other.status == "dismissed" else None
    dismissal = verdict and Verdict(decision="dismiss", by=verdict.by, reason=verdict.reason)
    context = other.context if set(other.places) == set(case.places) else None
    return _Earlier(other.id, other.opened_at, dismissal, True, _sizes(other), other.row_marks, context)


def _in_catalog(
    settings: Settings, store: Store, case: Case, remembered: Iterable[PostMortem]
) -> Iterable[_Earlier]:
    key = settings.memory.key.get_secret_value() if settings.memory.key else None
    causes, place = {cause.key for cause in case.causes}, (settings.catalog.env, case.dbt.target or "")
    for past in remembered:
        same = causes.intersection(cause.key for cause in past.causes) and (past.env, past.target) == place
        if same and store.progress(past.case_id) is None:
            verdict = Verdict(decision="dismiss", by=past.decided_by, reason=past.reason)
            sizes = {each.key: each.rows for each in past.checks} | {c.key: c.rows for c in past.causes}
            dismissal = verdict if past.status == "dismissed" else None
            yield _Earlier(
                past.case_id, past.opened_at, dismissal, past.is_signed_with(key), sizes, past.rows
            )


def _sizes(case: Case) -> dict[str, int | None]:
    """The rows of each check and each cause."""
    failing = {found.check: found.failing_rows for found in case.evidence}
    checks = {check_key(check.id): failing.get(check.id) for check in case.checks}
    return checks | {cause.key: cause.rows for cause in case.causes}
