"""List the cases, newest first."""

from typing import Annotated

import typer

from rootcase.cases.models.case import OPEN
from rootcase.starter import incident_json
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.cli.output import listing


@command(needs_dbt=False)
def main(
    run: Invocation,
    only_open: Annotated[bool, typer.Option("--open", help="Leave out dismissed and resolved.")] = False,
) -> None:
    found = run.actions.cases(OPEN if only_open else None)
    if run.actions.unused:
        run.out.note(f"There is no dbt project in {run.project.resolve()}. --project DIR names one.")
    run.out.answer(incident_json.incidents(found))
    with run.out.page() as page:
        listing.cases(page, found, only_open)
