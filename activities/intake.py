"""What comes before a workflow is started or signalled: reading the alarms and opening their cases.

This runs in the caller's process, so that bad input is refused before anything is started.
"""

import hashlib
import re
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

from rootcase.activities.options import portable, restored
from rootcase.cases import outbox, tracing
from rootcase.cases.case import AssertionResult, Case, DbtOptions, Event, Promotion, Verdict, now
from rootcase.cases.errors import UserError
from rootcase.cases.finding import Check, Invariant
from rootcase.cases.progress import Progress
from rootcase.cases.results import Result, add, latest, of, run_key
from rootcase.cases.settings import Settings
from rootcase.cases.store import Store
from rootcase.cases.wording import count, listed
from rootcase.proof.intake import group_checks
from rootcase.proof.playbooks import load_playbooks
from rootcase.warehouse.dbt.nodes import Project, Run
from rootcase.warehouse.dbt.profile import UnsupportedWarehouse, load_target
from rootcase.warehouse.dbt.project import load_project
from rootcase.warehouse.dbt.results import failing_checks, load_run

ID_LENGTH = 8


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
    with suppress(UnsupportedWarehouse):  # Its cases are investigated from the metadata.
        load_target(project, restored(options, settings.project_dir))
    load_playbooks(project)
    run = load_run(project)
    checks = failing_checks(project, run, settings.include_warnings)
    failing = {check.id for check in checks}
    passed = {id_ for id_, result in run.results.items() if result.status in ("pass", "warn")} - failing
    passing = [case.id for case in waiting_cases(store, options) if _run_resolves(store, case, run, passed)]
    return Alarms(grouped_cases(store, project, options, run.id, checks), passing, options, run)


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
    promotions = {promotion.urn: promotion for promotion in store.promotions(active_only=True)}
    if not promotions:
        return [], Alarms([], [], options)

    from rootcase.activities.delivery import deliver
    from rootcase.activities.guarding import catalog_marks
    from rootcase.warehouse.expectations import run_suites

    target = load_target(project, restored(options, settings.project_dir))
    marks = catalog_marks(settings, store, project, refresh=True)
    chosen = [promotion for urn, promotion in promotions.items() if only is None or urn in only]
    at_ms = int(now().timestamp() * 1000)
    results = run_suites(settings, project, target, chosen, on_progress=on_progress, marks=marks)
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
        case.id
        for case in waiting_cases(store, options)
        if _assertions_resolve(case, passed | _passed_since(store, case, passed), set(promotions))
    ]
    return results, Alarms(
        grouped_cases(store, project, options, run_id, [check_of_promotion(p) for p in violated]),
        passing,
        options,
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
    from rootcase.activities.delivery import deliver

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
    store: Store, project: Project, options: DbtOptions, run_id: str, checks: list[Check]
) -> list[Case]:
    cases = [new_case(store, run_key(run_id), group, options) for group in group_checks(project, checks)]
    # DataHub may have reported this run while the warehouse was locked, which deserves another search.
    unexplained = {
        case.id
        for case in waiting_cases(store, options)
        if not case.causes and any(c.at for c in case.checks)
    }
    return [
        new_case(store, case.id, case.checks, options) if case.id in unexplained else case for case in cases
    ]


def check_of_promotion(promotion: Promotion) -> Check:
    rule = promotion.invariant
    assets = list(dict.fromkeys(asset for asset in (rule.asset, rule.other_asset) if asset))
    # Names reach workflow ids, so this one is not the rule's statement, which can quote values.
    name = "_".join([rule.rule, *rule.asset.split(".")[2:], *(rule.columns or [rule.id])])
    return Check(id=promotion.urn, kind="assertion", name=name, assets=assets, invariant=rule)


def waiting_cases(store: Store, options: DbtOptions) -> list[Case]:
    """The filed, open cases that results from this dbt target can speak for."""
    return [
        case
        for case in store.list(("awaiting_verdict", "acknowledged"))
        if not (case.dbt.target and options.target and case.dbt.target != options.target)
    ]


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
