"""Plans one staged incident's remedies, and replays each to see whether it works."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from rootcase.cases.case import Case
from rootcase.cases.finding import Record
from rootcase.cases.remedy import Remedy
from rootcase.cases.settings import load_settings
from rootcase.cases.store import FILE_NAME, Store
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.change import Repair
from rootcase.proof.engine import verify
from rootcase.proof.intake import group_checks
from rootcase.proof.remedies.plan import plan_remedies
from rootcase.proof.replay.replayer import Replayer
from rootcase.scenarios.evaluation.score import HOME, healthy_build_of
from rootcase.scenarios.injector.bench import (
    connect,
    copy_environment,
    options_for,
    read_project,
    warehouse_of,
)
from rootcase.scenarios.injector.change import Truth
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.results import failing_checks, load_run
from rootcase.warehouse.session import Session, open_session
from rootcase.warehouse.sql import ident, literal
from rootcase.warehouse.tree import relation, tree

_RELOADS = ("backfill", "rollback_schema")
_SOUND = "before_the_fault"


class Trial(Record):
    """One case with its remedies in the planner's order, and the ids of those that work."""

    case: Case
    working: list[str]


class Measured(Record):
    id: str
    trials: list[Trial]


def measure(incident: Path) -> Measured:
    """The incident is only read."""
    truth, healthy = Truth.read(incident), healthy_build_of(incident)
    trials = []
    with TemporaryDirectory(prefix="rootcase-train-") as scratch:
        folder = shutil.copytree(incident, Path(scratch, "project"), ignore=shutil.ignore_patterns(HOME))
        project = read_project(folder)
        (folder / HOME).mkdir()
        shutil.copy(healthy / HOME / FILE_NAME, folder / HOME)
        settings = load_settings(folder, {"ROOTCASE_HOME": str(folder / HOME)})
        baseline = Baseline(Store(folder / HOME))
        cases = []
        for checks in group_checks(project, failing_checks(project, load_run(project))):
            with open_session(settings, options_for(folder), env=copy_environment()) as session:
                for finding in verify(session, checks, [], baseline):
                    own = [check for check in checks if check.id in finding.checks]
                    case = Case(id=truth.id, grade=finding.grade, checks=own, causes=finding.causes)
                    case.remedies = plan_remedies(session, case, baseline)
                    cases.append(case)
        # Only now, so that neither the engine nor the planner can have seen the answer.
        reloaded = {a for case in cases for r in case.remedies if r.kind in _RELOADS for a in r.assets}
        add_sound_rows(project, reloaded, healthy.parent / truth.sound / warehouse_of(project).name)
        with open_session(settings, options_for(folder), env=copy_environment()) as session:
            for case in cases:
                working = [each.id for each in case.remedies if works(session, case, each, truth)]
                trials.append(Trial(case=case, working=working))
    return Measured(id=truth.id, trials=trials)


def works(session: Session, case: Case, remedy: Remedy, truth: Truth) -> bool:
    """Whether this remedy alone clears all of the case's checks, and breaks no other."""
    failing = {check.id for check in case.checks}
    if not _suits(case, remedy, truth):
        return False
    if remedy.kind not in (*_RELOADS, "full_refresh"):
        return remedy.is_fix and failing <= {replay.check for replay in remedy.replays}
    [asset] = remedy.assets
    if remedy.kind in _RELOADS and _is_loaded(session.project, asset):
        reloaded = tree("SELECT * FROM {}", relation(f"{_SOUND}.{ident(asset)}"))
        repair = Repair("reloaded", rows={asset: lambda _: reloaded})
    else:
        repair = Repair("built afresh", refresh=frozenset([asset]))
    replayer = Replayer(session, session.warehouse.query)
    cleared = all(replayer.run(replayer.subject(check), [repair]).passes for check in case.checks)
    return cleared and not replayer.broken_by([repair], failing)


def _suits(case: Case, remedy: Remedy, truth: Truth) -> bool:
    """Valid data must not be undone, and a check that is right must not be silenced."""
    follows_data = remedy.kind == "update_test" or any(
        cause.assumption for cause in case.causes if cause.key == remedy.cause
    )
    if truth.valid:
        return follows_data
    return not follows_data or {each.asset for each in truth.origins} >= set(remedy.assets)


def _is_loaded(project: Project, asset: str) -> bool:
    return asset in project.nodes and project.nodes[asset].kind in ("source", "seed")


def add_sound_rows(project: Project, assets: set[str], sound: Path) -> None:
    """Put beside each table the rows that a reload by its owner would bring."""
    with connect(warehouse_of(project)) as db:
        db.execute(f"attach {literal(str(sound))} as sound (read_only)")
        db.execute(f"create schema {_SOUND}")
        for node in (project.nodes[asset] for asset in assets if _is_loaded(project, asset)):
            assert node.relation
            table = f"sound.{node.relation.sql.partition('.')[2]}"
            db.execute(f"create table {_SOUND}.{ident(node.id)} as from {table}")
