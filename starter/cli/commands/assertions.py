"""List the promoted assertions."""

from typing import Annotated

import typer

from rootcase.starter import incident_json
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.cli.output import listing


@command()
def main(
    run: Invocation, everything: Annotated[bool, typer.Option("--all", help="Include retired ones.")] = False
) -> None:
    promotions = run.actions.store().promotions(active_only=not everything)
    run.out.answer({"assertions": [incident_json.assertion(promotion) for promotion in promotions]})
    with run.out.page() as page:
        listing.assertions(page, promotions)
