"""From a base and a working tree to the report."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from rootcase.activities.intake.warehouses import promotions_on
from rootcase.activities.privacy.guardrail import UNKNOWN_MARKS, catalog_marks
from rootcase.cases.models.case import DbtOptions
from rootcase.cases.models.finding import Check, Invariant
from rootcase.cases.scrub import scrub
from rootcase.cases.store import Store
from rootcase.cases.store.tables import aspects
from rootcase.cases.wording import count
from rootcase.config.settings import Settings
from rootcase.errors import TransientError, UserError
from rootcase.preview import drift, reach, seeds
from rootcase.preview.checkout import Base, find_base
from rootcase.preview.compiling import compile_both
from rootcase.preview.edits import Edit, Version, edited_macros, find_edits, with_macros
from rootcase.preview.hunks import Isolator
from rootcase.preview.outcomes import Outcomes
from rootcase.preview.report import Changed, Failure, Mode, Preview, Unchecked
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.replay.difference import Difference
from rootcase.proof.replay.replayer import Replayer
from rootcase.warehouse.dbt.compile.on_a_copy import is_parsed
from rootcase.warehouse.dbt.config import environment, project_path, read_project_file, target_folder
from rootcase.warehouse.dbt.nodes import Project
from rootcase.warehouse.dbt.profile import load_target
from rootcase.warehouse.dbt.project import load_project
from rootcase.warehouse.lanes import Visit
from rootcase.warehouse.session import Session, open_session

_PACKAGE_FILES = ("packages.yml", "dependencies.yml", "package-lock.yml")


def check(settings: Settings, store: Store, options: DbtOptions, base: Base | str | None) -> Preview:
    """`base` is a git ref, or None for the merge base with the default branch."""
    project = _last_run_or_nothing(settings.project_dir, options)
    if not isinstance(base, Base):
        base = find_base(project.root, base, partial(_is_own, project, settings), _packages(project.root))
    if not base.files:
        return Preview(base=base.name)
    visit = replace(Visit.of(settings, "check"), shared=True)
    with (
        tempfile.TemporaryDirectory(prefix="rootcase-") as scratch,
        open_session(settings, options, visit=visit, store=store, project=project) as session,
    ):
        projects = compile_both(session, base, Path(scratch))
        marks = catalog_marks(settings, store, projects[1], refresh=True)
        sessions = [session.on(each, marks) for each in projects]
        preview = _Check(store, project, *sessions).run(Preview(base=base.name))
    preview.not_replayed += [
        Unchecked(id=path, reason="Both versions were compiled with the packages that are installed.")
        for path in base.files
        if path in _PACKAGE_FILES
    ]
    return preview


def _last_run_or_nothing(root: Path, options: DbtOptions) -> Project:
    """A fresh checkout has no artifacts, and those of another target would mislead."""
    with suppress(UserError):
        project = load_project(root, options)
        if (
            load_target(project, options).name
            == load_target(project, options.model_copy(update={"target": None})).name
        ):
            return project
    unused = target_folder(root, options, environment(root, os.environ)) / "rootcase-no-run"
    return Project(str(read_project_file(root).get("name") or root.name), root.resolve(), unused, "", {})


def _packages(root: Path) -> Path:
    return project_path(root, "packages-install-path", "dbt_packages", None, environment(root, os.environ))


def _is_own(project: Project, settings: Settings, path: str) -> bool:
    """What dbt writes or installs is no part of an edit, though git may not be told to ignore it."""
    root, env = project.root, environment(project.root, os.environ)
    made = (
        target_folder(root, DbtOptions(), env),
        project.target_dir,
        _packages(root),
        settings.home,
    )
    hidden = any(part.startswith(".") for part in Path(path).parts[:-1])
    return is_parsed(project, Path(path)) and not hidden and not any(map((root / path).is_relative_to, made))


def _new(found: Difference) -> str:
    return f"gives {count(found.rows_after, 'row')}, where the base has no such table"


class _Check:
    def __init__(self, store: Store, last_run: Project, base: Session, head: Session) -> None:
        self._store, self._last_run, self._project = store, last_run, head.project
        self._inquiry = Inquiry(head, [], [], Baseline.of(store, head))
        self._base = Version(base, Replayer(base, self._inquiry.ask))
        self._head = Version(head, self._inquiry.replayer)

    def run(self, preview: Preview) -> Preview:
        project, edits = self._project, find_edits(self._base, self._head)
        removed = sorted(self._base.project.nodes.keys() - project.nodes.keys())
        macros = edited_macros(self._base.project, project)
        preview.edited = sorted({*(edit.asset for edit in edits), *removed, *macros})
        preview.not_replayed += self._run_by_dbt_alone(macros)
        altered = {user for edit in edits for user in edit.users}
        below = project.downstream(*altered)
        above = set(project.upstream(*below)) - below
        stale = drift.stale(self._last_run, self._base, self._inquiry.ask, above)
        runs: dict[Mode, set[str]] = {
            "next_run": below,
            "full_refresh": project.downstream(*filter(self._differs_on_refresh, below)),
        }
        moved: set[str] = set()
        for mode, wanted in runs.items():
            if wanted:
                outcomes = Outcomes(
                    self._base,
                    self._head,
                    self._inquiry.ask,
                    altered,
                    stale,
                    wanted,
                    self._rules(wanted),
                    mode == "next_run",
                )
                outcomes.measure()
                self._add(preview, mode, outcomes, edits)
                moved |= {
                    each
                    for each in wanted
                    if not (
                        project.nodes[each].test or each.startswith("exposure.") or outcomes.is_same(each)
                    )
                }
        reformatted = (
            edit.asset for edit in edits if edit.asset.startswith("model.") and edit.asset not in below
        )
        preview.changed += [
            Changed(model=each, identical=True, summary="gives identical rows, since its SQL is the same")
            for each in dict.fromkeys(reformatted)
        ]
        self._add_reach(preview, edits, moved)
        return preview

    def _differs_on_refresh(self, asset: str) -> bool:
        node, old = self._project.nodes[asset], self._base.project.nodes.get(asset)
        if node.kind == "seed":
            return old is not None and seeds.layout(old) != seeds.layout(node)
        return node.materialized == "incremental"

    def _run_by_dbt_alone(self, macros: list[str]) -> Iterator[Unchecked]:
        for macro in macros:
            if macro.rpartition(".")[2].startswith("materialization_"):
                yield Unchecked(id=macro, reason="A replay does not run a materialization.")
        for name in ("on-run-start", "on-run-end"):
            was, now = (
                with_macros(each, read_project_file(each.root).get(name))
                for each in (self._base.project, self._project)
            )
            if was != now:
                yield Unchecked(id=name, reason="The hook was edited, and a replay does not run hooks.")

    def _rules(self, wanted: set[str]) -> dict[str, Invariant]:
        promoted = promotions_on(self._store, self._project, self._head.session.target.warehouse)
        rules = {each.urn: each.invariant for each in promoted}
        reads = {urn: self._head.replayer.rule(urn, rule.sql).template for urn, rule in rules.items()}
        return {urn: rules[urn] for urn, sql in reads.items() if sql and not wanted.isdisjoint(sql.assets)}

    def _add(self, preview: Preview, mode: Mode, outcomes: Outcomes, edits: list[Edit]) -> None:
        isolator = Isolator(self._inquiry, edits, outcomes.builds)
        told = {*preview.already_failing, *preview.would_warn, *(each.check for each in preview.causes)}
        for id_, (before, after) in sorted(outcomes.results.items()):
            failed = before is not None and before.status == "fail"
            if id_ in told or (mode == "full_refresh" and (failed or after.status != "fail")):
                continue
            if after.status == "fail" and not failed:
                failing = self._check(id_, outcomes.rules.get(id_))
                hunks, isolated = isolator.isolate(failing)
                error = after.error and after.error.splitlines()[0]
                preview.causes.append(
                    Failure(
                        check=id_,
                        name=failing.name,
                        mode=mode,
                        rows=after.rows,
                        error=error,
                        hunks=hunks,
                        isolated=isolated,
                    )
                )
                dbt = preview.would_fail if mode == "next_run" else preview.would_fail_on_full_refresh
                (preview.assertions_would_fail if failing.invariant else dbt).append(id_)
            elif after.status == "warn" and not (before and before.status == "warn"):
                preview.would_warn.append(id_)
            elif failed:
                (preview.already_failing if after.status == "fail" else preview.would_pass).append(id_)
        order = self._project.upstream(*sorted(outcomes.differences))
        preview.changed += [
            Changed(
                model=each,
                mode=mode,
                identical=found.is_none,
                summary=found.words if each in self._base.project.nodes else _new(found),
                unsteady=outcomes.unsteady.get(each, []),
                **dict(found),
            )
            for each in order
            if (found := outcomes.differences.get(each))
        ]
        known = {each.id for each in preview.not_replayed}
        when = " That is after a full refresh." if mode == "full_refresh" else ""
        preview.not_replayed += [
            Unchecked(id=id_, reason=why + when)
            for id_, why in outcomes.unchecked.items()
            if id_ not in known
        ]

    def _check(self, id_: str, rule: Invariant | None) -> Check:
        if rule:
            template = self._head.replayer.rule(id_, rule.sql).template
            assets = sorted(template.assets) if template else []
            return Check(id=id_, kind="assertion", name=scrub(rule.statement), assets=assets, invariant=rule)
        node = self._project.nodes[id_]
        return Check(id=id_, kind="test" if node.test else "model", name=node.name, assets=list(node.parents))

    def _add_reach(self, preview: Preview, edits: list[Edit], moved: set[str]) -> None:
        session = self._head.session
        preview.reached = reach.exposures(self._project, moved)
        preview.recurrences = list(
            reach.recurrences(self._store, session.target.warehouse, edits, preview.causes)
        )
        if not session.pii.known:
            preview.limits.append(f"{UNKNOWN_MARKS}, so no value is shown.")
        with self._store.read() as db:
            has_catalog = session.settings.catalog.url or not aspects.is_empty(db)
        if moved and has_catalog:
            try:
                preview.reached += reach.in_catalog(session.settings, self._store, self._project, moved)
            except (UserError, TransientError) as error:
                preview.limits.append(f"The catalog's dashboards and ML models are not listed. {error}")
