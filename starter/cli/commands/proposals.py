"""List the changes that wait for approval."""

from typing import Annotated

import typer

from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.cli.output.proposals import write_proposals


@command(needs_dbt=False)
def main(
    run: Invocation,
    case_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="List all of this case's.")] = None,
) -> None:
    cases = [run.actions.case(case_id)] if case_id else run.actions.cases()
    found = {case.id: [p for p in case.proposals if case_id or p.status == "pending"] for case in cases}
    listed = [p.model_dump(mode="json") | {"case_id": id_} for id_, each in found.items() for p in each]
    run.out.answer({"proposals": listed})
    with run.out.page() as page:
        if not listed:
            page.say("No proposal waits for approval.", indent=0)
        for id_, proposals in found.items():
            write_proposals(page, proposals, f"Case {id_}")
