"""Serve the console, keep Temporal running, and take DataHub's events."""

from typing import Annotated

import typer

from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.server.app import LOOPBACK, serve


@command(needs_dbt=False)
def main(
    run: Invocation,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="By default 8000, if it is free. 0 picks one."),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="By default, loopback. Any other needs ROOTCASE_API_TOKEN."),
    ] = None,
) -> None:
    if host is not None and not host.strip():
        raise typer.BadParameter("--host needs an address.")
    serve(run.working_actions(), run.out, port, host or LOOPBACK)
