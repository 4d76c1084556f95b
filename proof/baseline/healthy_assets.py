"""Which assets a dbt run shows to be healthy. Each function returns the others, with the reason."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from rootcase.cases.models.finding import Check
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.baseline.survey import Survey
from rootcase.proof.change import Repair
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.invariants.rules import source_of
from rootcase.proof.replay.replayer import Replayer
from rootcase.warehouse.dbt.nodes import Node, Project, Run
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql.tree import tree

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


def not_real(project: Project, run: Run) -> dict[str, str]:
    if run.partial:
        return dict.fromkeys(project.nodes, "the last run had --empty or --sample")
    found: dict[str, str] = {}
    for node in (node for node in project.nodes.values() if node.partial):
        _blame(found, project, node.id, f"{node.label} was last built with --empty or --sample")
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
    if target.is_local and not target.attach and _built_from_present_data(survey, run):
        return {}
    below = project.downstream(*(node.id for node in nodes if node.kind != "test"))
    found: dict[str, str] = {}
    for test in (id_ for id_ in sorted(below) if id_ in run.results and id_.startswith("test.")):
        inputs = [id_ for id_ in project.upstream(test) if Inquiry.holds_data(survey, project.nodes[id_])]
        due = run.results[test].status == "pass" and survey.assets.intersection(inputs) - found.keys()
        if due and not survey.replayer.run(survey.replayer.node_subject(test), [_afresh(inputs)]).passes:
            _blame(found, project, test, f"{project.nodes[test].label} would fail on the present data")
    return found


def still_fails(session: Session, check: Check) -> bool:
    """Of a check that has passed: whether that was only on tables that are empty, sampled or out of date."""
    replayer, project = Replayer(session, session.warehouse.query), session.project
    subject = replayer.subject(check)
    if subject.spec and subject.spec.fixtures is not None:
        return False
    above = [
        project.nodes[each] for each in project.upstream(*(a for a in check.assets if a in project.nodes))
    ]
    if any(node.partial for node in above):
        return True
    stored = [node for node in above if node.relation and not replayer.is_missing(node)]
    inputs = [node.id for node in stored if not replayer.template(node.id)]
    # An incremental model may rightly hold other rows than its inputs do by now, but not none at all.
    emptied = [node.id for node in stored if node.materialized == "incremental" and _is_empty(session, node)]
    repair = replace(_afresh(inputs), keeps_increments=True, refresh=frozenset(emptied))
    outcome = replayer.run(subject, [repair])
    return not outcome.passes and outcome.rows is not None


def _is_empty(session: Session, node: Node) -> bool:
    query = tree("SELECT 1 FROM {} AS t LIMIT 1", source_of(node))
    return not session.warehouse.query(query, f"whether {node.label} has rows").rows


def _afresh(inputs: Iterable[str]) -> Repair:
    """Makes a replay compute every model from these."""
    return Repair(
        "from the present data", dict.fromkeys(inputs, lambda rows: tree("SELECT * FROM {} AS t", rows))
    )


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
