"""Offer Rootcase's tools to an agent, over MCP on standard input and output."""

import signal
import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from rootcase.cases.models.case import DbtOptions
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.mcp.server import build


@command(needs_dbt=False, without=["as_json"])
def main(
    run: Invocation,
    dbt: DbtOptions,
    allow_verdicts: Annotated[
        bool, typer.Option("--allow-verdicts", help="Let the agent acknowledge and dismiss cases.")
    ] = False,
) -> None:
    if not run.actions.unused:
        run.working_actions()
    if sys.stdin.isatty():
        run.out.note("Waiting for an MCP client on standard input. Ctrl-C stops it.")
    # An orderly stop would wait for a thread that is reading standard input. Ending at once loses
    # nothing: workflows carry on in the next call, and the embedded Temporal stops with its owner.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    server = build(run.project, dbt, allow_verdicts=allow_verdicts)
    with redirect_stdout(run.out.stdout):
        server.run("stdio")
