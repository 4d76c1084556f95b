"""What comes before a workflow is started or signalled: reading the alarms and opening their cases.

This runs in the caller's process, so that bad input is refused before anything is started.
"""

import hashlib
import logging
import re
import uuid
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from rootcase.activities.intake.dbt_options import portable, restored
from rootcase.activities.intake.warehouses import adopt_cases, is_on, promotions_on
from rootcase.activities.privacy.guardrail import open_guarded
from rootcase.activities.step import note
from rootcase.cases.models.case import AssertionResult, Case, DbtOptions, Event, Promotion, Verdict, now
from rootcase.cases.models.finding import Check, Invariant
from rootcase.cases.models.progress import Progress
from rootcase.cases.store import Store
from rootcase.cases.store.tables import outbox
from rootcase.cases.store.tables.reported_results import Result, add, latest, of, run_key
from rootcase.cases.wording import count, listed
from rootcase.config.settings import Settings
from rootcase.errors import UnsupportedWarehouse, UserError
from rootcase.proof.baseline.healthy_assets import still_fails
from rootcase.proof.grouping import group_checks
from rootcase.proof.invariants.playbooks import load_playbooks
from rootcase.telemetry import tracing
from rootcase.warehouse.dbt.nodes import Project, Run
from rootcase.warehouse.dbt.profile import load_target, warehouse_of
from rootcase.warehouse.dbt.project import load_project
from rootcase.warehouse.dbt.results import failing_checks, load_run

ID_LENGTH = 8
NOT_REAL = "Its checks passed, but on tables that are empty, sampled or behind their sources."

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alarms:
    cases: list[Case]
    """One for each group of failing checks. Not stored yet."""
    passing: list[str]
    """The open cases that these results resolve."""
    options: DbtOptions
    run: Run | None = None
    """The dbt run, which DataHub may report too."""


def from_dbt_run(settings: Settings, store: Store, options: DbtOptions) -> Alarms:
    options = portable(options, settings.project_dir)
    project = load_project(settings.project_dir, restored(options, settings.project_dir))
    warehouse = warehouse_of(project, restored(options, settings.project_dir))
    adopt_cases(store, project, warehouse)
    load_playbooks(project)
    run = load_run(project)
    checks = failing_checks(project, run, settings.include_warnings)
    failing = {check.id for check in checks}
    passed = {id_ for id_, result in run.results.items() if result.status in ("pass", "warn")} - failing
    if run.partial:
        logger.warning("The last dbt run had --empty or --sample, so it resolves no case.")
    waiting = [] if run.partial else waiting_cases(store, warehouse)
    passing = _really(settings, store, options, [c for c in waiting if _run_resolves(store, c, run, passed)])
    return Alarms(grouped_cases(store, project, options, warehouse, run.id, checks), passing, options, run)


def _really(settings: Settings, store: Store, options: DbtOptions, passing: list[Case]) -> list[str]:
    """The cases whose checks also pass on the real data. The others get a line that says why they stay."""
    if not passing:
        return []
    try:
        with open_guarded(settings, store, restored(options, settings.project_dir)) as session:
            nodes = session.project.nodes
            kept = {
                case.id
                for case in passing
                for check in case.checks
                if check.kind != "freshness"
                and (check.invariant or check.id in nodes)
                and still_fails(session, check)
            }
    except UnsupportedWarehouse:
        kept = set()
    for case_id_ in kept:
        logger.warning("Case %s stays open. %s", case_id_, NOT_REAL)
        with store.edit(case_id_) as (case, _):
            note(case, "resolution", NOT_REAL)
    return [case.id for case in passing if case.id not in kept]


def from_assertions(
    settings: Settings,
    store: Store,
    options: DbtOptions,
    *,
    only: Collection[str] | None = None,
    on_progress: Callable[[], None] | None = None,
) -> tuple[list[AssertionResult], Alarms]:
    """Run the promoted assertions, or `only` these, through GX, and report each result to the catalog."""
    options = portable(options, settings.project_dir)
    project = load_project(settings.project_dir, restored(options, settings.project_dir))
    warehouse = warehouse_of(project, restored(options, settings.project_dir))
    promotions = {promotion.urn: promotion for promotion in promotions_on(store, project, warehouse)}
    if not promotions:
        return [], Alarms([], [], options)

    from rootcase.activities.delivery.catalog import deliver
    from rootcase.proof.invariants.assertions import run_assertions

    target = load_target(project, restored(options, settings.project_dir))
    adopt_cases(store, project, warehouse)
    chosen = [promotion for urn, promotion in promotions.items() if only is None or urn in only]
    at_ms = int(now().timestamp() * 1000)
    results = run_assertions(settings, project, target, chosen, on_progress=on_progress)
    run_id = f"rootcase-{uuid.uuid4().hex}"
    with store.transaction():
        for result in results:
            outbox.owe(store, outbox.Write(kind="run", subject=result.urn, run_id=run_id, result=result))
            add(store, Result(_last_run(result.urn), run_key(run_id), not result.passed, at_ms, at_ms))
    deliver(settings, store)

    # An assertion that errored is in neither set.
    passed = {result.urn for result in results if result.passed and not result.error}
    violated = [promotions[result.urn] for result in results if not result.passed and not result.error]
    passing = [
        case
        for case in waiting_cases(store, warehouse)
        if _assertions_resolve(case, passed | _passed_since(store, case, passed), set(promotions))
    ]
    return results, Alarms(
        grouped_cases(store, project, options, warehouse, run_id, [check_of_promotion(p) for p in violated]),
        _really(settings, store, options, [_guarded_by(case, promotions) for case in passing]),
        options,
    )


def _guarded_by(case: Case, promotions: Mapping[str, Promotion]) -> Case:
    """With the assertions that speak for it as its checks."""
    urns = [*case.promoted, *(check.id for check in case.checks)]
    return case.model_copy(
        update={"checks": [check_of_promotion(promotions[u]) for u in urns if u in promotions]}
    )


def open_cases(store: Store, alarms: Alarms) -> None:
    """Store the cases, and note the run's failures among the results that DataHub reports."""
    with store.transaction():
        for case in alarms.cases:
            open_case(store, case)
            if run := alarms.run:
                at_ms = int(run.finished_at.timestamp() * 1000)
                for check in case.checks:
                    add(store, Result(check.id, run_key(run.id), True, at_ms, at_ms, check.id, case.id))


def open_case(store: Store, case: Case) -> None:
    """Store a case that awaits verification, unless these results were taken in before."""
    with store.transaction():
        if store.progress(case.id) is None:
            progress = Progress(
                workflow_id=workflow_id(case),
                traceparent=tracing.begin(case.id, [check.id for check in case.checks]),
            )
            store.add(case, progress)


def chosen_invariants(case: Case, verdict: Verdict) -> list[Invariant]:
    """The invariants that a verdict asks to promote."""
    if verdict.decision == "dismiss":
        return []
    if verdict.invariants is None:
        return case.promotable
    offered = {rule.id: rule for rule in case.promotable}
    if unknown := [id_[:40] for id_ in verdict.invariants if id_ not in offered]:
        raise UserError(
            f"Case {case.id} offers no invariant {', '.join(map(repr, unknown[:5]))}.",
            f"Choose among {', '.join(offered)}." if offered else "It has none to promote.",
        )
    return [offered[id_] for id_ in dict.fromkeys(verdict.invariants)]


def retire(settings: Settings, store: Store, urn: str) -> Promotion:
    from rootcase.activities.delivery.catalog import deliver

    with store.transaction():
        known = store.promotions(active_only=False)
        promotion = next((p for p in known if urn.strip() in (p.urn, p.invariant.id)), None)
        if promotion is None:
            raise UserError(
                f"There is no promoted assertion {urn[:120]!r}.", "`rootcase validate` lists them."
            )
        if promotion.retired_at is None:
            promotion.retired_at = now()
            store.put_promotion(promotion)
            outbox.owe(store, outbox.Write(kind="assertion", subject=promotion.urn))
    deliver(settings, store)
    return promotion


def case_id(*identity: str) -> str:
    return hashlib.sha256("\n".join(identity).encode()).hexdigest()[:ID_LENGTH]


def workflow_id(case: Case) -> str:
    slug = re.sub(r"[^a-z0-9]+", "-", case.checks[0].name.lower())[:48].strip("-")
    return f"incident-{slug or 'check'}-{case.id}"


def new_case(store: Store, run: str, checks: list[Check], options: DbtOptions) -> Case:
    """The same checks failing in the same run give the same id, whoever reports them."""
    text = f"{count(len(checks), 'failing check')}: {listed([check.name for check in checks])}."
    return Case(
        id=case_id(store.installation, run, *sorted(check.id for check in checks)),
        dbt=options,
        checks=checks,
        timeline=[Event(stage="intake", text=text)],
    )


def grouped_cases(
    store: Store, project: Project, options: DbtOptions, warehouse: str, run_id: str, checks: list[Check]
) -> list[Case]:
    cases = [new_case(store, run_key(run_id), group, options) for group in group_checks(project, checks)]
    # DataHub may have reported this run while the warehouse was locked, which deserves another search.
    unexplained = {
        case.id
        for case in waiting_cases(store, warehouse)
        if not case.causes and any(c.at for c in case.checks)
    }
    cases = [new_case(store, c.id, c.checks, options) if c.id in unexplained else c for c in cases]
    return [case.model_copy(update={"warehouse": warehouse}) for case in cases]


def check_of_promotion(promotion: Promotion) -> Check:
    rule = promotion.invariant
    assets = list(dict.fromkeys(asset for asset in (rule.asset, rule.other_asset) if asset))
    # Names reach workflow ids, so this one is not the rule's statement, which can quote values.
    name = "_".join([rule.rule, *rule.asset.split(".")[2:], *(rule.columns or [rule.id])])
    return Check(id=promotion.urn, kind="assertion", name=name, assets=assets, invariant=rule)


def waiting_cases(store: Store, warehouse: str | None) -> list[Case]:
    """The filed, open cases that results from this warehouse can speak for. With None, all of them."""
    waiting = store.list(("awaiting_verdict", "acknowledged"))
    return [case for case in waiting if warehouse is None or is_on(case, warehouse)]


def _run_resolves(store: Store, case: Case, run: Run, passed: set[str]) -> bool:
    own = {check.id for check in case.checks if check.kind != "assertion"}
    failed_at = store.load(case.id)[1].assertion_failed_at
    failures = [at for at in (failed_at, *(check.at for check in case.checks)) if at]
    return bool(own) and own <= passed and all(at < run.finished_at for at in failures)


def _last_run(urn: str) -> str:
    """The subject of our own runs, kept apart from what DataHub reports of the same assertion."""
    return f"ran {urn}"


def _passed_since(store: Store, case: Case, passed: set[str]) -> set[str]:
    """A case's assertions can be on tables that land apart, so a pass since it last failed still counts."""
    urns = {*case.promoted, *(check.id for check in case.checks if check.kind == "assertion")}
    if urns.isdisjoint(passed):
        return set()
    failed_at = store.load(case.id)[1].assertion_failed_at or case.opened_at
    failures = [it.at_ms for check in case.checks for it in of(store, check.id) if it.failed]
    since_ms = max([failed_at.timestamp() * 1000, *failures])
    newest = {urn: latest(of(store, _last_run(urn))) for urn in urns}
    return {urn for urn, it in newest.items() if it and not it.failed and it.at_ms > since_ms}


def _assertions_resolve(case: Case, passed: set[str], active: set[str]) -> bool:
    checks = {check.id for check in case.checks}
    promoted = active.intersection(case.promoted)
    return checks <= passed or (bool(promoted) and (promoted | (checks & active)) <= passed)
