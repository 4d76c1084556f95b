"""Runs promoted assertions. Great Expectations judges each that a plain count does not show to hold."""

from collections.abc import Callable, Sequence

from rootcase.cases.models.case import AssertionResult, Promotion
from rootcase.config.settings import Settings
from rootcase.proof.invariants.counting import count_violations
from rootcase.warehouse.assertions.suites import run_suites
from rootcase.warehouse.connection import Warehouse
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.profile import Target
from rootcase.warehouse.lanes import Visit


def run_assertions(
    settings: Settings,
    project: Project,
    target: Target,
    promotions: Sequence[Promotion],
    on_progress: Callable[[], None] | None = None,
) -> list[AssertionResult]:
    """One result for each, in order. GX takes seconds to load and several scans for each assertion, where
    one statement counts the violations of all of a table's."""
    if not promotions:
        return []
    rules = [each.invariant for each in promotions if each.invariant.asset in project.nodes]
    with Warehouse(target, settings.warehouse, on_progress, Visit.of(settings, "assertions")) as warehouse:
        counts = count_violations(warehouse.query, project.nodes, rules)
    holding = {
        each.urn: AssertionResult(urn=each.urn, passed=True, violations=rows)
        for each in promotions
        if (rows := counts.get(each.invariant.sql)) is not None and rows <= each.invariant.tolerated
    }
    doubted = [each for each in promotions if each.urn not in holding]
    results = holding | {
        each.urn: each for each in run_suites(settings, project, target, doubted, on_progress)
    }
    return [results[each.urn] for each in promotions]
