"""Agree with a finding, and promote its invariants."""

from typing import Annotated

import typer

from rootcase.starter.cli.decisions import give_verdict
from rootcase.starter.cli.definition import By, CaseId, command
from rootcase.starter.cli.invocation import Invocation


@command(needs_dbt=False)
def main(
    run: Invocation,
    case_id: CaseId,
    only: Annotated[
        list[str] | None, typer.Option(metavar="INVARIANT", help="Promote only this one. May be repeated.")
    ] = None,
    none: Annotated[bool, typer.Option("--none", help="Promote nothing.")] = False,
    by: By = None,
) -> int:
    if only and none:
        raise typer.BadParameter("give --only or --none, not both.")
    return give_verdict(run, case_id, "acknowledge", by=by, invariants=[] if none else only)
