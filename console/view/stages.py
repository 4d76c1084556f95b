"""A case's stages and timeline, with what each had cost by then."""

from datetime import timedelta
from typing import Literal, get_args

from rootcase.cases.models.case import OPEN, Case, Cost, Event, Spending, Status
from rootcase.cases.models.finding import Query
from rootcase.cases.models.progress import Progress
from rootcase.cases.wording import count
from rootcase.console.view.models import Moment, Stage, StageName

ORDER: tuple[StageName, ...] = get_args(StageName)
State = Literal["done", "running", "waiting", "pending", "skipped"]

_PART_OF: dict[str, StageName] = {name: name for name in ORDER} | {"memory": "verification"}
_NOT_WHEN_MUTED: tuple[StageName, ...] = ("context", "remedies", "write-back", "verdict")
"""A muted case has the context and the verdict of the one that was dismissed."""


def running_cost(case: Case) -> Cost:
    """What a step that is under way has spent. A step that broke off leaves its count behind."""
    if not case.running or case.status != "investigating":
        return Cost()
    queries = case.running.queries
    return Cost(warehouse_queries=queries, remedy_queries=queries if case.running.stage == "remedies" else 0)


def stages(case: Case, progress: Progress, queries: list[Query]) -> list[Stage]:
    events, states, owned = _events(case), _states(case, progress), _queries(case, queries)
    found: list[Stage] = []
    previous = case.opened_at
    for name, state in states.items():
        lines = [event for event in events if _stage_of(event) == name]
        spent = [each for each in case.spending if each.stage == name]
        stage = Stage(name=name, state=state, cost=sum((each.cost for each in spent), Cost()))
        stage.queries = [query for query, owner in owned.items() if owner == name]
        if not case.spending:
            stage.cost.warehouse_queries = len(stage.queries)
        if case.running and case.running.stage == name and state == "running":
            stage.cost += running_cost(case)
        # A stage runs again when a case changes or closes. Its place in time is that of its first run.
        later = (e.at for e in events if ORDER.index(_stage_of(e)) > ORDER.index(name))
        horizon = min(later, default=None)
        times = sorted([line.at for line in lines] + [each.at for each in spent])
        first_run = [at for at in times if horizon is None or at <= horizon] or times[:1]
        if state not in ("pending", "skipped"):
            timed = [each.at - timedelta(seconds=each.cost.seconds) for each in spent if each.cost.seconds]
            stage.started_at = max(previous, min(timed, default=previous))
        if state == "done" and stage.started_at:
            stage.ended_at = previous = max([stage.started_at, *first_run])
        own = [line for line in lines if line.stage == name] or lines
        stage.summary = own[-1].text if own else ""
        found.append(stage)
    return found


def timeline(case: Case, listed: list[Stage]) -> list[Moment]:
    events, by_name = _events(case), {stage.name: stage for stage in listed}
    closing = {stage.name: _closing_line(stage, events) for stage in listed}
    moments: list[Moment] = []
    status: Status = "investigating"
    done: set[StageName] = set()
    for index, event in enumerate(events):
        name, following = _stage_of(event), events[index + 1] if index + 1 < len(events) else None
        if closing.get(name) is event:
            done.add(name)
        status = _status_after(case, event, status) if following else case.status
        if following is None:
            cost = case.cost
        elif case.spending:
            cost = sum((each.cost for each in case.spending if _counts(each, event, following)), Cost())
        else:
            cost = sum((by_name[each].cost for each in done), Cost())
        offset = round(max(0.0, (event.at - case.opened_at).total_seconds()), 3)
        moments.append(
            Moment(
                at=event.at,
                offset=offset,
                stage=name,
                topic=event.stage,
                text=event.text,
                done=name in done,
                status=status,
                cost=cost,
            )
        )
    return moments


def _closing_line(stage: Stage, events: list[Event]) -> Event | None:
    """The last line of its first run, once that is over."""
    own, end = [event for event in events if _stage_of(event) == stage.name], stage.ended_at
    return ([event for event in own if event.at <= end] or own[:1])[-1] if own and end else None


def _counts(spent: Spending, event: Event, following: Event) -> bool:
    """A step may write its line just before it is charged."""
    return spent.at <= event.at or (spent.stage == _stage_of(event) and spent.at < following.at)


def _status_after(case: Case, event: Event, status: Status) -> Status:
    if event.stage == "resolution":
        return "resolved"
    if event.stage == "write-back" and status == "investigating":
        return "awaiting_verdict"
    if event.stage == "verdict" and case.verdict and status in ("investigating", "awaiting_verdict"):
        return "acknowledged" if case.verdict.decision == "acknowledge" else "dismissed"
    return status


def _stage_of(event: Event) -> StageName:
    return _PART_OF.get(event.stage, "intake")


def _events(case: Case) -> list[Event]:
    """The timeline, with a line for the remedies, which write none."""
    planned = next((e.at for e in case.spending if e.stage == "remedies" and e.cost.seconds), None)
    if planned is None or not (case.remedies or case.proposals):
        return list(case.timeline)
    text = f"Prepared {count(len(case.remedies), 'remedy')} and {count(len(case.proposals), 'proposal')}."
    return sorted([*case.timeline, Event(at=planned, stage="remedies", text=text)], key=lambda e: e.at)


def _states(case: Case, progress: Progress) -> dict[StageName, State]:
    seen = {event.stage for event in case.timeline}
    verified, filed = progress.outcome is not None, progress.filed > 0 or case.incident_urn is not None
    finished: dict[StageName, bool] = {
        "intake": True,
        "evidence": progress.has_evidence or verified,
        "verification": verified or progress.held is not None,
        "investigator": verified,
        "context": case.context is not None or case.diagnosis is not None or filed,
        "diagnosis": case.diagnosis is not None or filed,
        "remedies": progress.proposed > 0 or filed,
        "write-back": filed,
        "verdict": case.verdict is not None,
        "resolution": case.status == "resolved",
    }
    if not (case.steps or progress.held or "investigator" in seen):
        del finished["investigator"]
    states: dict[StageName, State] = {}
    reached = False
    for name, is_done in finished.items():
        if case.muted_by and name in _NOT_WHEN_MUTED:
            states[name] = "skipped"
        elif is_done:
            states[name] = "done"
        elif case.status not in OPEN:
            states[name] = "skipped"
        elif reached:
            states[name] = "pending"
        else:
            states[name], reached = "waiting" if name in ("verdict", "resolution") else "running", True
    return states


def _queries(case: Case, queries: list[Query]) -> dict[str, StageName]:
    """The stage that first ran each. For an older case, what cites a query tells."""
    owner: dict[str, StageName] = {}
    for spent in reversed(case.spending):
        owner |= dict.fromkeys(spent.queries, _PART_OF.get(spent.stage, "verification"))
    cited: dict[str, StageName] = {}
    cited |= dict.fromkeys((q for r in case.remedies for each in r.replays for q in each.queries), "remedies")
    cited |= dict.fromkeys((q for step in case.steps for q in step.queries), "investigator")
    cited |= dict.fromkeys((q for c in case.causes for r in c.replays for q in r.queries), "verification")
    cited |= dict.fromkeys((q for found in case.evidence for q in found.queries), "evidence")
    return {query.id: owner.get(query.id) or cited.get(query.id, "verification") for query in queries}
