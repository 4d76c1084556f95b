"""Stop running a promoted assertion."""

from typing import Annotated

import typer

from rootcase.starter import incident_json
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.cli.output import listing


@command()
def main(
    run: Invocation,
    urn: Annotated[str, typer.Argument(metavar="URN", help="As `rootcase assertions` lists it.")],
) -> None:
    promotion = run.working_actions().retire(urn)
    run.out.answer(incident_json.assertion(promotion))
    with run.out.page() as page:
        page.say("Retired. `rootcase validate` no longer runs:", indent=0)
        listing.assertions(page, [promotion])
