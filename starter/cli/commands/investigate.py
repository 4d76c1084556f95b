"""Find the causes of the last dbt run's failures."""

from typing import Annotated

import typer

from rootcase.cases.models.case import OPEN, Case, DbtOptions
from rootcase.starter import incident_json
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import FAILING, WELL, Invocation


@command()
def main(
    run: Invocation,
    dbt: DbtOptions,
    state: Annotated[
        str | None, typer.Option(metavar="DIR", help="As in dbt: the manifest of an earlier, healthy run.")
    ] = None,
    dbt_cloud_run: Annotated[
        int | None,
        typer.Option(min=1, metavar="ID", help="Fetch this dbt Cloud run, in place of the last one."),
    ] = None,
) -> int:
    if dbt_cloud_run and dbt.target_path:
        raise typer.BadParameter("give --dbt-cloud-run or --target-path, not both.")
    dbt.state = state
    run.needs_dbt &= dbt_cloud_run is None
    actions = run.working_actions()
    were_open = [case.id for case in actions.cases(OPEN)]

    def report(found: list[Case]) -> None:
        resolved = run.resolved(were_open)
        if found and not run.reporting:
            run.out.note("This dbt run was investigated before. For a new search, run dbt again first.")
        run.out.answer(incident_json.incidents(found) | {"resolved": resolved})
        with run.out.page() as page:
            if not found:
                page.say("No check failed in the last dbt run.", "green", indent=0)
            run.report(page, found, resolved)

    return FAILING if actions.investigate(dbt, run.on_event, dbt_cloud_run, report) else WELL
