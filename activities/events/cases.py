"""Records a batch's results, and opens a case for each group of failures that are news."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import groupby

from rootcase.activities.events.checks import Described
from rootcase.activities.intake import opening
from rootcase.activities.intake.dbt_options import portable
from rootcase.activities.messages import CatalogEvent
from rootcase.activities.step import note
from rootcase.cases.models.case import DbtOptions
from rootcase.cases.models.finding import Check
from rootcase.cases.store import Store
from rootcase.cases.store.tables import reported_results
from rootcase.cases.store.tables.reported_results import Result
from rootcase.config.settings import Settings
from rootcase.proof.grouping import connected
from rootcase.warehouse.dbt.nodes import Project

Failure = tuple[Check, Result]


def open_cases(settings: Settings, store: Store, project: Project | None, batch: list[Described]) -> None:
    """All of it commits together, so a result is never recorded without its case."""
    options = portable(DbtOptions(), settings.project_dir)
    with store.transaction():
        news: dict[tuple[str, str], Failure] = {}
        for each in batch:
            for check in each.failing:
                result = _result(each.event, check, failed=True)
                if not _is_repeat(store, each.event, result):
                    news[result.subject, result.run] = check, result
                elif (result.subject, result.run) in news and result.ran_ms:
                    news[result.subject, result.run] = check, result  # The change log dates it better.
                reported_results.add(store, result)
            for check in each.passing:
                reported_results.add(store, _result(each.event, check, failed=False))

        failures = [failure for failure in news.values() if not _note_if_late(store, *failure)]
        failures.sort(key=lambda failure: failure[1].at_ms)
        for group in connected(failures, lambda failure: _marks(project, failure[0])):
            checks = sorted({check.id: check for check, _ in group}.values(), key=lambda check: check.id)
            case = opening.new_case(store, _occasion(*group[-1]), checks, options)
            opening.open_case(store, case)
            for _, result in group:
                reported_results.add(store, replace(result, case_id=case.id))


def results_of(store: Store, check: Check) -> list[Result]:
    return reported_results.of(
        store, check.id, *([check.urn] if check.urn and check.kind != "schema" else [])
    )


def _result(event: CatalogEvent, check: Check, *, failed: bool) -> Result:
    if check.kind != "schema":
        # A pass that was not looked up is known only by its URN.
        check_id = check.id if failed or check.id != event.urn else None
        return Result(event.urn, event.run, failed, event.ran_ms, event.logged_ms, check_id)
    # The loss of a column is the run, however many events tell of it.
    lost_ms = int(check.at.timestamp() * 1000) if check.at else event.logged_ms
    return Result(
        check.id, reported_results.run_key(f"{event.urn} {lost_ms}"), failed, None, event.logged_ms, check.id
    )


def _is_repeat(store: Store, event: CatalogEvent, result: Result) -> bool:
    for known in reported_results.of(store, result.subject, result.check_id or result.subject):
        if known.failed and known.run == result.run:
            # A dbt test is also reported by `investigate`, and as an assertion on each table that it reads.
            elsewhere = event.kind == "assertion" and known.case_id and store.progress(known.case_id)
            if known.subject == result.subject or elsewhere:
                return True
    return False


def _note_if_late(store: Store, check: Check, result: Result) -> bool:
    """A failure that is not the newest result belongs to the case of the failures next to it in time."""

    def is_it(other: Result | None) -> bool:
        return (
            other is not None and other.failed and (other.subject, other.run) == (result.subject, result.run)
        )

    known = results_of(store, check)
    if is_it(reported_results.latest(known)):
        return False
    for _, streak in groupby(sorted(known, key=lambda each: each.at_ms), lambda each: each.failed):
        together = list(streak)
        if any(map(is_it, together)):
            for other in together:
                if other.case_id and store.progress(other.case_id):
                    with store.edit(store.get(other.case_id).id) as (case, _):
                        note(case, "intake", f"An earlier failure of {check.name} was reported late.")
                    reported_results.add(store, replace(result, case_id=case.id))
                    return True
    return False


def _occasion(check: Check, result: Result) -> str:
    return f"{result.subject} {result.run}" if check.kind == "run" else result.run


def _marks(project: Project | None, check: Check) -> Iterable[Hashable]:
    """Checks that the warehouse can run are grouped as `investigate` groups them, and the rest by asset."""
    if check.kind == "schema":
        return [("schema", check.urn)]
    if project and (check.invariant or check.id in project.nodes):
        return [check.id, *project.upstream(*(asset for asset in check.assets if asset in project.nodes))]
    return [check.id, *(("metadata", asset) for asset in check.assets)]
