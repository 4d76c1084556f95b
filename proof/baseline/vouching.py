"""Which assets a dbt run shows to be healthy. Each function returns the others, with the reason."""

from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

from rootcase.proof.baseline.records import Baseline
from rootcase.proof.baseline.survey import Survey
from rootcase.proof.change import Repair
from rootcase.proof.inquiry import Inquiry
from rootcase.warehouse.dbt.nodes import Project, Run
from rootcase.warehouse.tree import tree

CLOSING = timedelta(seconds=1)
"""dbt may close the warehouse just after it writes its results."""
_OUTCOMES = {"fail": "failed", "error": "errored", "warn": "warned", "skipped": "was skipped"}


def above_failures(project: Project, run: Run, include_warnings: bool) -> dict[str, str]:
    found: dict[str, str] = {}
    for status, outcome in _OUTCOMES.items():
        if status != "warn" or include_warnings:
            for check in sorted(id_ for id_, result in run.results.items() if result.status == status):
                node = project.nodes[check]
                if node.kind != "exposure":
                    _blame(found, project, check, f"{node.label} {outcome}")
    return found


def not_covered(project: Project, run: Run, baseline: Baseline) -> dict[str, str]:
    """A run says nothing of an asset if it left out a test below it, or ran nothing below it."""
    found: dict[str, str] = {}
    for node in project.nodes.values():
        if node.kind == "test" and node.id not in run.results:
            _blame(found, project, node.id, f"{node.label} was not part of the run")
    reached = set(project.upstream(*run.results))
    found |= dict.fromkeys(project.nodes.keys() - reached, "nothing below it was part of the run")
    if any(result.status in ("fail", "error") for result in run.results.values()):
        return found
    return {asset: reason for asset, reason in found.items() if baseline.get(asset)}


def changed_since(survey: Survey, run: Run) -> dict[str, str]:
    """The tests passed on what was built. If the inputs may be newer, they must pass on those as well."""
    project, target = survey.project, survey.session.target
    nodes = [project.nodes[asset] for asset in sorted(survey.assets)]
    if not (target.attach or target.login) and _built_from_present_data(survey, run):
        return {}
    below = project.downstream(*(node.id for node in nodes if node.kind != "test"))
    found: dict[str, str] = {}
    for test in (id_ for id_ in sorted(below) if id_ in run.results and project.nodes[id_].test):
        inputs = [id_ for id_ in project.upstream(test) if Inquiry.holds_data(survey, project.nodes[id_])]
        if run.results[test].status == "pass" and survey.assets.intersection(inputs) - found.keys():
            afresh = Repair(
                "from the present data",
                dict.fromkeys(inputs, lambda rows: tree("SELECT * FROM {} AS t", rows)),
            )
            if not survey.replayer.run(survey.replayer.node_subject(test), [afresh]).passes:
                _blame(found, project, test, f"{project.nodes[test].label} would fail on the present data")
    return found


def _built_from_present_data(survey: Survey, run: Run) -> bool:
    nodes = survey.project.nodes.values()
    stored = (
        node for node in nodes if node.kind == "model" and node.materialized not in ("view", "ephemeral")
    )
    external = any(node.relation and node.relation.sql.endswith(("'", ")")) for node in nodes)
    path = survey.session.target.path
    files = [path, path.with_name(f"{path.name}.wal")]
    return not external and all(node.id in run.results for node in stored) and not _written_after(files, run)


def _written_after(files: Iterable[Path], run: Run) -> bool:
    latest = (run.finished_at + CLOSING).timestamp()
    return any(file.exists() and file.stat().st_mtime > latest for file in files)


def _blame(found: dict[str, str], project: Project, check: str, reason: str) -> None:
    for asset in project.upstream(check):
        found.setdefault(asset, reason)
