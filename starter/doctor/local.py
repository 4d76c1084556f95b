"""The parts on this machine's disk."""

from collections import Counter
from contextlib import ExitStack
from datetime import timedelta

from rootcase.cases.models.case import now
from rootcase.cases.wording import count, label, listed
from rootcase.config.files import in_any_case
from rootcase.config.settings import FILE_NAME
from rootcase.errors import StillLocked, TransientError, UnsupportedWarehouse, UserError
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.invariants.playbooks import load_playbooks
from rootcase.starter.doctor.parts import Health, Setup, ago
from rootcase.warehouse.dbt.config import read_project_file
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.dbt.profile import warehouse_of
from rootcase.warehouse.dbt.results import load_run

RECORD = "Run `rootcase baseline` after a healthy `dbt build`."


def settings(setup: Setup) -> Health:
    path = in_any_case(setup.settings.project_dir, FILE_NAME)
    if path.exists():
        return Health("ok", f"Read {path} and the environment.")
    return Health("ok", f"Read the environment. There is no {FILE_NAME}.")


def project(setup: Setup) -> Health:
    root = setup.settings.project_dir
    if setup.settings.catalog.url and not setup.settings.has_project:
        return Health("off", f"There is no dbt project in {root}, so causes come from metadata alone.")
    return Health("ok", f"`{read_project_file(root).get('name') or root.name}` in {root}.")


def artifacts(setup: Setup) -> Health:
    kinds = Counter[str](node.kind for node in setup.project.nodes.values())
    held = listed([count(kinds[kind], kind) for kind in ("model", "source", "test")])
    load_run(setup.project, require_tests=False)  # A damaged file is a fault. A run with no tests is not.
    try:
        run = load_run(setup.project)
    except UserError as error:
        return Health("warning", error.problem, error.fix)
    return Health("ok", f"{held}. dbt last ran {ago(run.finished_at)}.")


def warehouse(setup: Setup) -> Health:
    nodes = _tables(setup)
    try:
        with setup.warehouse() as opened:
            held = {node.label: node.relation for node in nodes if node.relation}
            missing = [name for name, relation in held.items() if not opened.columns(relation)]
            # A warehouse may list the columns of a table that the user may not read.
            refused = [
                name
                for name, relation in held.items()
                if name not in missing and opened.aside(f"SELECT * FROM {relation.sql} LIMIT 0") is None
            ]
            grants = opened.relations.grants(held.values())
    except UnsupportedWarehouse as error:
        return Health("warning", error.problem, f"Cases come from the catalog's metadata alone. {error.fix}")
    except StillLocked:
        return Health(
            "warning",
            f"Another program has {setup.target.place} locked.",
            "Let dbt finish, or close the program that has it open.",
        )
    if missing:
        fix = f"Run `dbt build`, or check that `{setup.target.name}` is the right target."
        return Health("warning", f"{setup.target.place} has no readable {listed(missing)}.", fix, grants)
    if refused:
        fix = "Grant the profile's user SELECT there. If it is a view, check what the view reads."
        return Health(
            "warning", f"{setup.target.place} refuses a SELECT from {listed(refused)}.", fix, grants
        )
    return Health(
        "ok", f"{setup.target.place} has the project's {count(len(nodes), 'relation')}.", grants=grants
    )


def playbooks(setup: Setup) -> Health:
    if not in_any_case(setup.project.root, "playbooks").is_dir():
        return Health("off", "The project has no playbooks folder.")
    found = load_playbooks(setup.project)
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(setup.warehouse())
        except (UserError, TransientError):  # The warehouse's own check says why.
            return Health("ok", f"{count(len(found), 'invariant')}. Their columns were not checked.")
        load_playbooks(setup.project, opened.columns)
    return Health("ok", f"{count(len(found), 'invariant')}.")


def baseline(setup: Setup) -> Health:
    nodes = _tables(setup)
    warehouse = warehouse_of(setup.project, setup.options)
    kept = Baseline(setup.store, warehouse, setup.project) if setup.store else None
    records = [record for node in nodes if kept and (record := kept.get(node.id))]
    if not records:
        return Health("off", "None is recorded, so fewer causes can be proven.", RECORD)
    oldest = min(records, key=lambda record: record.recorded_at)
    covered = f"{len(records):,} of {count(len(nodes), 'asset')}"
    if now() - oldest.recorded_at > timedelta(days=setup.settings.doctor.baseline_days):
        detail = f"{covered}, but {label(oldest.asset)} was last recorded {ago(oldest.recorded_at)}."
        return Health("warning", detail, RECORD)
    return Health("ok", f"{covered}. The oldest was recorded {ago(oldest.recorded_at)}.")


def _tables(setup: Setup) -> list[Node]:
    return [node for node in setup.project.nodes.values() if node.relation and node.kind != "test"]
