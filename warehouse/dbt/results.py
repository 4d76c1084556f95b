"""What the last dbt run and the last source freshness check found."""

import re
from datetime import UTC, datetime, timedelta

from rootcase.cases.models.finding import Check
from rootcase.errors import UserError
from rootcase.warehouse.dbt.artifacts import RUN_RESULTS, SOURCES, Json, generated_at, read_artifact, reading
from rootcase.warehouse.dbt.nodes import Node, Project, Result, Run, RunStatus
from rootcase.warehouse.dbt.staleness import why_stale

FRESHNESS_LIFETIME = timedelta(hours=24)
"""A freshness check that is this much older than the last run says nothing about that run's data."""

TESTS = ("test.", "unit_test.")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_RERUN = "Run `dbt build` or `dbt test`, then try again."
# These list every test as a success, although they do not run it.
_COMPILE_ONLY = {"compile": "compile", "generate": "docs generate", "show": "show", "clone": "clone"}
_STATUSES: dict[str, RunStatus] = {
    "pass": "pass",
    "success": "pass",
    "reused": "pass",
    "warn": "warn",
    "fail": "fail",
    "error": "error",
    "runtime error": "error",
    "partial success": "error",
}
_NO_RUN = Run("", datetime.fromtimestamp(0, UTC), {})


def load_run(project: Project, *, require_tests: bool = True) -> Run:
    """The last run's results, with the last freshness check's under the sources' ids.

    With `require_tests` off, results that are missing or stale are left out instead of refused.
    """
    run, command = _NO_RUN, ""
    with reading(project.target_dir, RUN_RESULTS):
        artifact = read_artifact(project.target_dir, RUN_RESULTS)
        if artifact:
            command = str((artifact.get("args") or {}).get("which") or "")
            run = _to_run(project, artifact)
            stale = command not in _COMPILE_ONLY and why_stale(project, artifact)
            if stale and require_tests:
                raise UserError(f"The results of the last dbt run are stale: {stale}.", _RERUN)
            if stale or command in _COMPILE_ONLY:
                run = Run(run.id, run.finished_at, {})
    run = _with_freshness(project, run)

    tested = any(key.startswith(TESTS) and found.status != "skipped" for key, found in run.results.items())
    if tested or not require_tests or failing_checks(project, run, include_warnings=False):
        return run
    if artifact is None:
        raise UserError(f"There are no run results in {project.target_dir}.", _RERUN)
    named = f" (`dbt {_COMPILE_ONLY.get(command, command)}`)" if command else ""
    raise UserError(f"The last dbt command{named} ran no tests, and nothing errored.", _RERUN)


def failing_checks(project: Project, run: Run, include_warnings: bool = False) -> list[Check]:
    """dbt's messages can quote data, so they are left for the evidence step to mask."""
    failing = ("fail", "error", "warn") if include_warnings else ("fail", "error")
    return [
        check_of(project.nodes[node_id])
        for node_id, result in sorted(run.results.items())
        if result.status in failing and node_id in project.nodes
    ]


def check_of(node: Node) -> Check:
    if node.test:
        tested = node.test.attached_to
        assets = sorted(node.parents, key=lambda parent: parent != tested)
        return Check(id=node.id, kind="test", name=node.name, assets=assets)
    return Check(
        id=node.id, kind="freshness" if node.kind == "source" else "model", name=node.label, assets=[node.id]
    )


def _to_run(project: Project, artifact: Json) -> Run:
    results = {
        result["unique_id"]: Result(
            status=_STATUSES.get(str(result["status"]).lower(), "skipped"),
            message=_COLOUR.sub("", str(result.get("message") or result.get("error") or "")).strip("\n"),
            failures=None if result.get("failures") is None else int(result["failures"]),
        )
        for result in artifact["results"]
        if result["unique_id"] in project.nodes
    }
    finished_at = generated_at(artifact)
    arguments, ran = artifact.get("args") or {}, (key for key in results if results[key].status != "skipped")
    partial = (
        arguments.get("empty") or arguments.get("sample") or any(project.nodes[key].partial for key in ran)
    )
    run_id = artifact["metadata"].get("invocation_id") or finished_at.isoformat()
    return Run(run_id, finished_at, results, bool(partial))


def _with_freshness(project: Project, run: Run) -> Run:
    with reading(project.target_dir, SOURCES):
        artifact = read_artifact(project.target_dir, SOURCES)
        freshness = _to_run(project, artifact) if artifact else _NO_RUN
    if not freshness.results or freshness.finished_at < run.finished_at - FRESHNESS_LIFETIME:
        return run
    latest = max(run, freshness, key=lambda each: each.finished_at)
    return Run(latest.id, latest.finished_at, {**run.results, **freshness.results}, run.partial)
