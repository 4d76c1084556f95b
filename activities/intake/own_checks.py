"""Intake for checks that the caller defines, each as a SELECT of the rows that fail it."""

import re
import uuid
from collections.abc import Mapping

from rootcase.activities.intake.dbt_options import portable, restored
from rootcase.activities.intake.opening import Alarms, grouped_cases, waiting_cases
from rootcase.activities.intake.warehouses import adopt_cases
from rootcase.activities.privacy.guardrail import open_guarded
from rootcase.cases.models.case import DbtOptions
from rootcase.cases.models.finding import Check
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.errors import UserError
from rootcase.proof.baseline.healthy_assets import still_fails
from rootcase.proof.evidence import collect
from rootcase.proof.invariants.playbooks import declared_select
from rootcase.warehouse.dbt.nodes import Project

MAX_CHECKS = 500
_NAME = re.compile(r"\w[\w-]{0,99}")


def from_own_checks(
    settings: Settings, store: Store, options: DbtOptions, selects: Mapping[str, str]
) -> Alarms:
    """Run them all. If one cannot run, nothing is opened or resolved."""
    if len(selects) > MAX_CHECKS:
        raise UserError(f"There are more than {MAX_CHECKS} checks.", "Run them in several calls.")
    options = portable(options, settings.project_dir)
    failing, passed = [], set()
    with open_guarded(settings, store, restored(options, settings.project_dir), refresh=True) as session:
        for check in [_check(session.project, name, sql) for name, sql in selects.items()]:
            found = collect(session, check)
            if found.error is not None:
                raise UserError(f"The check {check.name} could not run: {found.error}", "Correct its SQL.")
            if found.passes:
                passed.add(check.id)
            else:
                failing.append(check)
        warehouse = session.target.warehouse
        adopt_cases(store, session.project, warehouse)
        cleared = [case for case in waiting_cases(store, warehouse) if {c.id for c in case.checks} <= passed]
        passing = [case.id for case in cleared if not any(still_fails(session, c) for c in case.checks)]
    run_id = f"rootcase-{uuid.uuid4().hex}"
    return Alarms(
        grouped_cases(store, session.project, options, warehouse, run_id, failing), passing, options
    )


def _check(project: Project, name: str, sql: str) -> Check:
    if not _NAME.fullmatch(name):
        raise UserError(f"{name[:120]!r} cannot name a check.", "Use up to 100 letters, digits, _ and -.")
    rule, assets = declared_select(project, name, sql)
    return Check(
        id=f"check.{project.name}.{name}", kind="assertion", name=name, assets=assets, invariant=rule
    )
