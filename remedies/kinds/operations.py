"""Remedies that are something to run, not a file to edit."""

import shlex
from collections.abc import Iterable, Iterator

from rootcase.cases.models.finding import Cause
from rootcase.cases.wording import label, origin
from rootcase.remedies.draft import Draft
from rootcase.warehouse.dbt.nodes import Project

_SCHEMA = ("renamed", "dropped", "retyped", "renamed_column", "dropped_column", "retyped_column")
_NOT_IN_THE_ROWS = ("code_change", "seed_change", "check_change", "outgrown_check")
_NO_ROW_IS_WRONG = ("no_owner", "lost_certification", "skew")
"""Skew may be a real change in the world, which a reload would only repeat."""


def rebuild(project: Project | None, assets: Iterable[str], *, afresh: bool = False) -> str | None:
    """The dbt command that builds the assets and all below them."""
    nodes = [project.nodes[asset] for asset in assets if asset in project.nodes] if project else []
    if not (project and nodes):
        return None
    below = (project.nodes[asset] for asset in project.downstream(*(node.id for node in nodes)))
    afresh = afresh or any(node.materialized == "incremental" for node in below)
    names: dict[str, None] = {}
    for node in nodes:
        # Editing a generic test's arguments gives it a new name.
        if node.test and node.test.generic:
            names[f"test_name:{node.test.generic}"] = None
        else:
            names[f"{'source:' if node.kind == 'source' else ''}{node.label}+"] = None
    return shlex.join(["dbt", "build", *(["--full-refresh"] if afresh else []), "-s", *names])


def propose(project: Project | None, cause: Cause) -> Iterator[Draft]:
    if cause.assumption:
        return
    name, assets = label(cause.asset), [cause.asset]
    command = rebuild(project, assets)
    if cause.kind == "incremental_drift" or (cause.kind == "stale_table" and cause.replays):
        yield Draft("full_refresh", f"Rebuild {name} from scratch", cause.next_step, assets, command=command)
    elif cause.kind == "failed_job":
        yield Draft("restart_job", f"Restart the job {name}", cause.next_step, assets)
    elif cause.kind in _SCHEMA:
        detail = f"The owner of {name} puts {cause.column} back as it was, which mends every reader at once."
        yield Draft(
            "rollback_schema",
            f"Roll back the schema change to {origin(cause)}",
            detail,
            assets,
            command=command,
        )
    elif cause.kind not in _NOT_IN_THE_ROWS + _NO_ROW_IS_WRONG:
        missing = cause.kind in ("missing_rows", "stale_table")
        title = f"Backfill {name}" if missing else f"Correct and reload {name}"
        where = f" The rows are those where {cause.where}." if cause.where else ""
        yield Draft("backfill", title, f"{cause.next_step}{where}", assets, command=command)
