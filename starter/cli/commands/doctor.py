"""Check each part of the set-up, and say how to fix it. Changes nothing."""

from typing import Annotated

import typer

from rootcase.cases.models.case import DbtOptions
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.doctor.examination import examine, report
from rootcase.starter.doctor.parts import Setup


@command()
def main(
    run: Invocation,
    dbt: DbtOptions,
    parts: Annotated[
        list[str] | None, typer.Argument(metavar="[PART]...", help="Only these, and what they need.")
    ] = None,
) -> int:
    return report(run.out, examine(Setup(run.project, dbt), parts or ()))
