"""One cause is one incident: each finding joins an open case, or becomes a case of its own."""

from itertools import chain

from rootcase.activities.intake.dbt_options import with_paths_of
from rootcase.activities.intake.opening import case_id, workflow_id
from rootcase.activities.step import charge, note
from rootcase.cases.memory_wording import recalled
from rootcase.cases.models.case import OPEN, Case, now
from rootcase.cases.models.finding import Cause, Finding
from rootcase.cases.models.progress import Progress
from rootcase.cases.store import Store, claim_keys
from rootcase.cases.wording import count
from rootcase.proof.metadata.alarms import is_about, share_a_break, shows

UNACCOUNTED = "No cause has been shown for this check of the case: "
_AT_ORIGIN = ("assertion", "patrol")


def claim(store: Store, opened_id: str, findings: list[Finding]) -> list[str]:
    """Place the findings of a case's verification, atomically, and record where they went.

    The first finding that joins nothing keeps the case's id. If all of them join, the id becomes
    another name for the first case that they joined. Returns the cases that are new.
    """
    with store.transaction():
        opened, progress = store.load(opened_id)
        queries = store.queries(opened_id)
        outcome: list[str] = []
        new: list[str] = []
        for finding in findings:
            found = as_case(opened, finding)
            if (target := _open_match(store, found)) is None:
                if opened_id in outcome:
                    found.id = case_id(opened_id, *sorted(finding.checks))
                target = _open(store, found, progress, split_from=opened_id)
                new.append(target)
            else:
                with store.edit(target) as (case, its):
                    _join(case, its, found, progress.stamp)
                    # Findings of one verification share its cost, so a case is charged for it once.
                    if target not in outcome:
                        charge(case, found.cost, stage="verification")
            store.put_queries(target, queries)
            if any(check.kind == "assertion" for check in found.checks):
                with store.edit(target) as (_, its):
                    its.assertion_failed_at = now()
            outcome.append(target)
        with store.edit(opened_id) as (case, progress):
            progress.outcome = list(dict.fromkeys(outcome))
            if opened_id not in outcome:
                progress.joined = outcome[0]
                note(case, "verification", f"This is the open case {', '.join(progress.outcome)} again.")
                store.drop_queries(opened_id)
    return new


def as_case(opened: Case, finding: Finding) -> Case:
    return opened.model_copy(
        update={
            "checks": [check for check in opened.checks if check.id in finding.checks],
            "alarms": [alarm for alarm in opened.alarms if alarm.check in finding.checks],
            "evidence": [found for found in opened.evidence if found.check in finding.checks],
            "grade": finding.grade,
            "causes": finding.causes,
            "slices": finding.slices,
            "changes": finding.changes,
            "ruled_out": finding.ruled_out,
            "limits": finding.limits,
            "recalls": finding.recalls,
            "row_marks": finding.row_marks,
            "timeline": list(opened.timeline),
        }
    )


def _open_match(store: Store, found: Case) -> str | None:
    """The oldest open case with one of these causes or, where either has none, one of these checks."""
    keys = {cause.key for cause in found.causes}
    checks = {check.id for check in found.checks}
    cases = [case for case in reversed(store.list(OPEN)) if case.shares_warehouse(found)]
    cases = [case for case in cases if store.load(case.id)[1].outcome is not None]
    same_cause = (case for case in cases if keys.intersection(cause.key for cause in case.causes))
    same_check = (
        case
        for case in cases
        if not (keys and case.causes) and checks & {*(check.id for check in case.checks), *case.promoted}
    )
    chained = (case for case in cases if _blames(found, case) or _blames(case, found))
    patrolled = (case for case in cases if share_a_break(found, case))
    match = next(chain(same_cause, same_check, chained, patrolled), None)
    return match.id if match else None


def _blames(case: Case, other: Case) -> bool:
    """Whether its cause is the failure of an assertion that the other case could not explain."""
    blamed = {cause.assertion for cause in case.causes if cause.assertion}
    return not other.causes and any(check.urn in blamed for check in other.checks)


def _open(store: Store, found: Case, opened: Progress, split_from: str) -> str:
    found.recurrence_of = _earlier_case(store, found)
    if found.id != split_from:
        note(found, "verification", f"Split from case {split_from}, whose checks fail for another reason.")
    for text in [*found.memory_notes, *map(recalled, found.recalls)]:
        note(found, "memory", text)
    note(found, "verification", _summary(found))
    if found.recurrence_of:
        note(found, "verification", f"This is a recurrence of case {found.recurrence_of}.")
    progress = opened.model_copy(update={"outcome": [found.id], "revision": 1})
    if found.id != split_from:
        progress.workflow_id = workflow_id(found)
    store.put(found, progress)
    return found.id


def _earlier_case(store: Store, found: Case) -> str | None:
    """The latest closed case with this cause, or else the case that promoted a failing assertion."""
    earlier = (case for case in store.claimants(claim_keys(found)) if case.shares_warehouse(found))
    closed = (case.id for case in earlier if case.status not in OPEN)
    checks = {check.id for check in found.checks}
    promoters = (promotion.case_id for promotion in store.promotions() if promotion.urn in checks)
    return next(closed, None) or next(promoters, None)


def _join(case: Case, progress: Progress, found: Case, stamp: str) -> None:
    before = _essence(case)
    case.dbt, case.warehouse = with_paths_of(case.dbt, found.dbt), case.warehouse or found.warehouse
    case.row_marks = case.row_marks | found.row_marks
    # An assertion on the origin says less about a cause than the dbt checks that it broke.
    supersedes = any(check.kind not in _AT_ORIGIN for check in found.checks) or all(
        check.kind in _AT_ORIGIN for check in case.checks
    )
    explained = _explained(case) | _explained(found)
    causes = {cause.key: cause for cause in _unsurpassed(case, found)}
    for cause in _unsurpassed(found, case) if causes else found.causes:
        known = causes.get(cause.key, cause)
        causes[cause.key] = _merge(cause, known) if supersedes else _merge(known, cause)
    if not case.causes or (supersedes and found.causes):
        case.changes, case.ruled_out, case.limits = found.changes, found.ruled_out, found.limits
    if not case.causes:
        case.recalls = found.recalls
    case.causes = list(causes.values())
    case.steps += [step for step in found.steps if step not in case.steps]
    case.checks = list({check.id: check for check in case.checks + found.checks}.values())
    case.alarms = list({alarm.key: alarm for alarm in case.alarms + found.alarms}.values())
    # A search that found nothing leaves the proof standing, and so the evidence that it was made on.
    proved = set() if found.causes else {replay.check for cause in case.causes for replay in cause.replays}
    newer = [each for each in found.evidence if each.check not in proved]
    case.evidence = list({each.check: each for each in case.evidence + newer}.values())
    retraced = {check.id for check in found.checks} - proved
    case.slices = [each for each in case.slices if each.check not in retraced]
    case.slices += [each for each in found.slices if each.check in retraced]
    progress.stamp = stamp if len(newer) == len(case.evidence) else ""
    if case.causes:
        case.grade = "proven" if all(cause.grade == "proven" for cause in case.causes) else "verified"
        case.limits = [limit for limit in case.limits if not limit.startswith(UNACCOUNTED)]
        case.limits += [UNACCOUNTED + check.id for check in case.checks if check.id not in explained]
    if _essence(case) != before:
        progress.revision += 1
        note(case, "verification", f"Failed again, and the case changed. {_summary(case)}")


def _unsurpassed(case: Case, other: Case) -> list[Cause]:
    """Its causes, less those that only restate an alarm which the other case has a finding for."""
    surpassed = {
        (alarm.check, alarm.column)
        for alarm in case.alarms
        if case.by_patrol
        and other.causes
        and not other.by_patrol
        and (is_about(alarm, other) or shows(alarm, other))
    }
    return [c for c in case.causes if c.replays or not c.path or (c.path[-1], c.column) not in surpassed]


def _explained(case: Case) -> set[str]:
    return {check.id for check in case.checks if case.causes and UNACCOUNTED + check.id not in case.limits}


def _merge(main: Cause, other: Cause) -> Cause:
    """`main`, with the invariants and replays that only `other` has. An assumption takes no invariant."""
    rules = {rule.id for rule in main.invariants}
    offered = [] if main.assumption else other.invariants
    replayed = {replay.check for replay in main.replays}
    return main.model_copy(
        update={
            "invariants": main.invariants + [rule for rule in offered if rule.id not in rules],
            "replays": main.replays + [replay for replay in other.replays if replay.check not in replayed],
        }
    )


def _essence(case: Case) -> object:
    """What the diagnosis and the catalog would have to follow."""
    return (
        case.grade,
        {check.id for check in case.checks},
        {(each.check, each.failing_rows) for each in case.evidence},
        {(cause.key, cause.grade, cause.rows, cause.summary, cause.assumption) for cause in case.causes},
        {(change.asset, change.column, change.summary) for change in case.changes if not case.causes},
        {rule.id for rule in case.promotable},
        {alarm.key for alarm in case.alarms},
    )


def _summary(case: Case) -> str:
    if not case.causes:
        still_open = f", and left {count(len(case.changes), 'change')} open" if case.changes else ""
        return f"Unexplained; ruled out {count(len(case.ruled_out), 'suspicion')}{still_open}."
    return " ".join(f"{cause.grade.capitalize()}: {cause.summary}" for cause in case.causes)
