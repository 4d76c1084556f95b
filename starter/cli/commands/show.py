"""Show one case."""

from typing import Annotated

import typer

from rootcase.starter import incident_json
from rootcase.starter.cli.definition import CaseId, command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.cli.output import listing
from rootcase.starter.cli.output.proposals import write_audit
from rootcase.starter.cli.output.writeup import next_commands, write_up


@command(needs_dbt=False)
def main(
    run: Invocation,
    case_id: CaseId,
    sql: Annotated[bool, typer.Option("--sql", help="Print each query with its result.")] = False,
) -> None:
    case = run.actions.case(case_id)
    queries = run.actions.store().queries(case.id)
    run.out.answer(incident_json.detailed(case, queries))
    with run.out.page() as page:
        if sql:
            listing.script(page, case, queries)
        else:
            write_up(page, case)
            write_audit(page, case.audit)
            next_commands(page, case, run.spell)
