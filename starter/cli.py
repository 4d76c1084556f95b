"""The command line. The `*_cli` modules import their work on use, to keep `--help` quick."""

import atexit
import gc
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from rootcase.starter import (
    ask_cli,
    assertions_cli,
    cases_cli,
    catalog_cli,
    demo_cli,
    evaluation_cli,
    fix_cli,
    mcp_cli,
    patrol_cli,
    proposals_cli,
    server_cli,
    store_cli,
    train_cli,
)

app = typer.Typer(
    help="Finds the cause of a failed dbt test, and shows that the test passes without it.",
    epilog="Exit status: 0 all is well, 1 a check is failing, 2 the command could not do its job.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"rootcase {version('rootcase')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


# `--help` lists the commands in this order: an incident, prevention, set-up, then measurement.
app.add_typer(demo_cli.app)
app.add_typer(cases_cli.app)
app.add_typer(fix_cli.app)
app.add_typer(proposals_cli.app)
app.add_typer(assertions_cli.app)
app.add_typer(patrol_cli.app)
app.add_typer(server_cli.app)
app.add_typer(catalog_cli.app)
app.add_typer(store_cli.app)
app.add_typer(ask_cli.app)
app.add_typer(mcp_cli.app)
app.add_typer(evaluation_cli.app)
app.add_typer(train_cli.app)


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # The process is ours.
        # Imports make most of its objects, and those live to the end, so searching them for garbage
        # while they load, and again on exit, only takes time.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    given = list(sys.argv[1:] if arguments is None else arguments)
    try:
        status = app(given or ["--help"], prog_name="rootcase", standalone_mode=False)
    except typer.TyperException as error:
        from rootcase.starter.output import Output

        message = f"{error.format_message().rstrip('.')}. See `rootcase --help`.".replace("?. ", "? ")
        Output(sys.stdout, sys.stderr, as_json="--json" in given).error(message)
        return 2
    return int(status or 0)
