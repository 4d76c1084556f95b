"""Turns a stored case into all that the incident page shows."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal
from urllib.parse import quote

from pydantic import ValidationError

from rootcase.cases.memory_wording import recalled
from rootcase.cases.models.case import Case, Promotion
from rootcase.cases.models.finding import Cause, Check, Evidence, Query
from rootcase.cases.models.progress import Progress
from rootcase.cases.store import Store
from rootcase.cases.store.tables.summaries import severity_of
from rootcase.cases.wording import RESOLVED_BY_HAND, count, label, listed
from rootcase.config.settings import Settings
from rootcase.console.view import stages as view_stages
from rootcase.console.view.lineage import track
from rootcase.console.view.models import (
    CaseView,
    CauseView,
    CheckView,
    InvariantView,
    Link,
    PromotionView,
    RecallView,
    RemedyView,
)

_AS_STORED = {
    *("id", "status", "opened_at", "alarms", "diagnosis", "ruled_out", "limits", "steps", "memory_notes"),
    *(
        "recurrence_of",
        "muted_by",
        "proposals",
        "verdict",
        "refusals",
        "pending",
        "audit",
        "slices",
        "changes",
    ),
}


def load_view(settings: Settings, store: Store, case_id: str) -> CaseView:
    """The id may be the start of one, or that of a case which joined another."""
    case, progress = store.load(store.get(case_id).id)
    view = build_view(case, progress, store.queries(case.id), store.promotions(active_only=False))
    view.links = links(case, progress, settings)
    return view


def build_view(case: Case, progress: Progress, queries: list[Query], promotions: list[Promotion]) -> CaseView:
    """Without links, which belong to an installation."""
    graded = progress.outcome is not None or case.status != "investigating"
    stages = view_stages.stages(case, progress, queries)
    promoted = [each for each in promotions if each.urn in case.promoted]
    active = {each.invariant.id for each in promotions if each.retired_at is None}
    return CaseView(
        **case.model_dump(include=_AS_STORED),
        grade=case.grade if graded else None,
        finding=_finding(case, graded=graded),
        severity=severity_of(case),
        raised_by=_raised_by(case),
        metadata_only=graded and case.from_metadata,
        resolved_by_hand=any(event.text.endswith(RESOLVED_BY_HAND) for event in case.timeline),
        owners=case.context.owners if case.context else [],
        checks=[_check(case, check) for check in case.checks],
        causes=[_cause(cause) for cause in case.causes],
        track=track(case),
        stages=stages,
        timeline=view_stages.timeline(case, stages),
        queries=queries,
        recalls=[RecallView(**recall.model_dump(), text=recalled(recall)) for recall in case.recalls],
        remedies=[
            RemedyView(
                **remedy.model_dump(include=set(RemedyView.model_fields)),
                diff=remedy.patch.diff if remedy.patch else None,
                is_fix=remedy.is_fix,
            )
            for remedy in case.remedies
        ],
        invariants=[
            InvariantView(
                **rule.model_dump(include=set(InvariantView.model_fields)),
                id=rule.id,
                promoted=rule.id in active,
            )
            for rule in case.promotable
        ],
        promotions=[
            PromotionView(
                **each.model_dump(include={"urn", "promoted_at", "retired_at"}),
                **each.invariant.model_dump(include={"asset", "statement"}),
                invariant=each.invariant.id,
            )
            for each in promoted
        ],
        cost=case.cost + view_stages.running_cost(case),
    )


def links(case: Case, progress: Progress, settings: Settings) -> list[Link]:
    found = []
    for kind, url in _addresses(case, progress, settings):
        with suppress(ValidationError):  # Anything but http or https.
            found.append(Link.model_validate({"kind": kind, "url": url}))
    return found


def _addresses(case: Case, progress: Progress, settings: Settings) -> Iterator[tuple[str, str | None]]:
    yield "temporal", progress.run_url
    if settings.catalog.ui_url and case.incident_urn and case.context and case.context.origins:
        from rootcase.connectors.datahub.incidents.aspect import incidents_tab

        yield "datahub", incidents_tab(case.context.origins[0].urn, settings.catalog.ui_url)
    if (channel := case.links.get("slack_channel")) and (ts := case.links.get("slack_ts")):
        message = quote(ts.replace(".", ""), safe="")
        yield "slack", f"https://slack.com/archives/{quote(channel, safe='')}/p{message}"
    for key, url in case.links.items():
        if key.startswith("github_"):
            yield "github_pull" if key == "github_pull" else "github_issue", url


def _finding(case: Case, *, graded: bool) -> str:
    names = listed([check.name for check in case.checks], 3)
    if not graded:
        return f"Looking for the cause of {names}."
    if not case.causes:
        return f"No cause has been shown for {names}."
    first, others = case.causes[0].summary, len(case.causes) - 1
    return f"{first.removesuffix('.')}, with {count(others, 'other cause')}." if others else first


def _raised_by(case: Case) -> Literal["dbt", "catalog", "patrol"]:
    if case.by_patrol:
        return "patrol"
    return "catalog" if all(check.at for check in case.checks) else "dbt"


def _check(case: Case, check: Check) -> CheckView:
    evidence = next((each for each in case.evidence if each.check == check.id), Evidence(check=check.id))
    replays = [replay for cause in case.causes for replay in cause.replays if replay.check == check.id]
    return CheckView(
        **check.model_dump(include={"id", "name", "kind", "assets", "message"}),
        **evidence.model_dump(include={"failing_rows", "error", "columns", "sample", "queries"}),
        replay=max(replays, key=lambda replay: replay.passes, default=None),
    )


def _cause(cause: Cause) -> CauseView:
    stored = cause.model_dump(include=set(CauseView.model_fields))
    return CauseView(**stored, key=cause.key, name=label(cause.asset))
