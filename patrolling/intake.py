"""A pass's alarms against the cases: what is new, what goes on, and what has gone away."""

from collections.abc import Sequence

from rootcase.activities.intake import opening
from rootcase.activities.step import note
from rootcase.cases.models.alarm import Alarm, PatrolReport
from rootcase.cases.models.case import OPEN, Case, DbtOptions
from rootcase.cases.models.finding import Check
from rootcase.cases.models.progress import Progress
from rootcase.cases.store import Store
from rootcase.cases.wording import count, label, listed
from rootcase.config.settings import Settings
from rootcase.patrolling import priority
from rootcase.patrolling.grouping import Break, as_incidents
from rootcase.patrolling.history import Pass, Silenced
from rootcase.proof.metadata.alarms import cause_of, is_about, shows


class Intake:
    """Serves one pass, inside one transaction, so that two passes cannot both file a break."""

    def __init__(self, settings: Settings, store: Store, report: PatrolReport, made: Pass) -> None:
        self._settings = settings
        self._store = store
        self._report = report
        self._made = made

    def take(self, breaks: Sequence[Break], options: DbtOptions, warehouse: str | None) -> None:
        """Stores what changed, and adds the outcome to the pass."""
        ringing = {alarm.key: alarm for each in breaks for alarm in each.alarms}
        for case in opening.waiting_cases(self._store, warehouse):
            if case.alarms and case.opened_at < self._made.at:
                self._follow(case.id, ringing)
        still_open = [case for case in reversed(self._store.list(OPEN)) if case.id not in self._made.resolved]
        closed = self._store.list(("dismissed", "resolved")) if breaks else []
        new = [each for each in breaks if not (self._join(each, still_open) or self._silence(each, closed))]
        for group in as_incidents(new):
            checks = list({each.check.id: each.check for each in group}.values())
            case = opening.new_case(self._store, self._made.id, checks, options)
            case.by_patrol = True
            case.alarms = [alarm for each in group for alarm in each.alarms]
            threat = f", threatening {count(len(case.threatened), 'model')}" if case.threatened else ""
            note(case, "patrol", f"Raised {count(len(case.alarms), 'alarm')}{threat}.")
            opening.open_case(self._store, case)
            self._made.opened.append(case.id)
        self._made.ongoing = list(dict.fromkeys(self._made.ongoing))

    def _follow(self, case_id: str, ringing: dict[str, Alarm]) -> None:
        """An alarm leaves its case only when it was looked for and not found."""
        with self._store.edit(case_id) as (case, progress):
            gone = [alarm for alarm in case.alarms if self._report.cleared(alarm)]
            patrolled = {check.id for check in case.checks if _is_patrolled(check, case)}
            if len(gone) == len(case.alarms) and len(patrolled) == len(case.checks):
                if progress.settled:
                    self._made.resolved.append(case.id)
                return
            before = _essence(case)
            for alarm in gone:
                note(case, "patrol", f"No longer so: {alarm.summary}")
            case.alarms = [
                ringing.get(alarm.key, alarm).model_copy(update={"check": alarm.check})
                for alarm in case.alarms
                if alarm not in gone
            ]
            # A check that the patrol no longer watches could never be seen to pass.
            dropped = patrolled - {alarm.check for alarm in case.alarms}
            case.causes = [it for it in case.causes if dropped.isdisjoint(it.path[-1:])] or case.causes
            case.checks = [check for check in case.checks if check.id not in dropped]
            case.evidence = [found for found in case.evidence if found.check not in dropped]
            self._revise(case, progress, before)
            if case.alarms:
                self._made.ongoing.append(case.id)

    def _join(self, found: Break, still_open: Sequence[Case]) -> bool:
        root = found.alarms[0]
        about = (case for case in still_open if is_about(root, case))
        target = next(about, None) or next((case for case in still_open if shows(root, case)), None)
        if target is None:
            return False
        held = {alarm.key for case in still_open for alarm in case.alarms}
        new = [alarm for alarm in found.alarms if alarm.key not in held and not self._muted(alarm)]
        if new:
            with self._store.edit(target.id) as (case, progress):
                before = _essence(case)
                check = _check_of(root, case)
                case.alarms += [alarm.model_copy(update={"check": check}) for alarm in new]
                for alarm in new:
                    note(case, "patrol", f"The patrol sees this too: {alarm.summary}")
                self._revise(case, progress, before)
        self._made.ongoing.append(target.id)
        return True

    def _silence(self, found: Break, closed: Sequence[Case]) -> bool:
        """What follows from a silenced break is silent too, unless it threatens a model."""
        latest = next((case for case in closed if is_about(found.alarms[0], case)), None)
        days, at = self._settings.memory.dismissal_days, self._made.at
        known = {alarm.key for alarm in latest.alarms} if latest else set()
        silenced: list[Silenced] = []
        for alarm in found.alarms:
            quiet = priority.muted(self._settings.patrol, alarm, at)
            if not quiet and latest and (alarm.key in known or not known):
                quiet = priority.dismissed(alarm, latest, days, at)
            if not quiet and silenced and not alarm.models:
                quiet = silenced[0].model_copy(update={"alarm": alarm})
            if not quiet:
                return False
            silenced.append(quiet)
        if latest and not known and silenced[0].by == "dismissal":
            # It was dismissed before the patrol saw it, so growth is measured from here.
            with self._store.edit(latest.id) as (case, _):
                case.alarms = found.alarms
        self._made.silenced += silenced
        return True

    def _muted(self, alarm: Alarm) -> Silenced | None:
        if quiet := priority.muted(self._settings.patrol, alarm, self._made.at):
            self._made.silenced.append(quiet)
        return quiet

    def _revise(self, case: Case, progress: Progress, before: object) -> None:
        """Figures move on every pass. Only a change in what is threatened, or how, is written back."""
        if progress.outcome is None or _essence(case) == before:
            return
        progress.revision += 1
        roots = {alarm.check: alarm for alarm in reversed(case.alarms)}
        for index, cause in enumerate(case.causes):
            alarm = roots.get(cause.path[-1]) if cause.path and not cause.replays else None
            if alarm and alarm.check.startswith("patrol.") and shows(alarm, case):
                case.causes[index] = cause_of(alarm, case)
        if models := [reach.name or label(reach.model) for reach in case.threatened]:
            note(case, "patrol", f"It threatens {listed(models)}.")


def _is_patrolled(check: Check, case: Case) -> bool:
    """Whether the patrol can tell that it passes. What dbt or `validate` saw fail is theirs to pass."""
    watched = any(
        alarm.assertion == check.urn or (case.by_patrol and alarm.check == check.id)
        for alarm in case.alarms
        if alarm.assertion
    )
    return check.kind == "patrol" or (watched and check.at is not None)


def _check_of(alarm: Alarm, case: Case) -> str:
    held = (known.check for known in case.alarms if known.key == alarm.key)
    named = (check.id for check in case.checks if alarm.check == check.id)
    return next(held, None) or next(named, None) or case.checks[0].id


def _essence(case: Case) -> object:
    return {
        (alarm.key, alarm.kind, alarm.severity, alarm.renamed_to, *sorted(it.model for it in alarm.models))
        for alarm in case.alarms
    }
