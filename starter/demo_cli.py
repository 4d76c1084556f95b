"""The name, options and help of `rootcase demo`."""

from pathlib import Path
from typing import Annotated

import typer

from rootcase.starter.arguments import (
    AsJson,
    opened,
)

app = typer.Typer(rich_markup_mode=None)


@app.command()
def demo(
    scenario: Annotated[str | None, typer.Argument(help="Which fault to play. See --list.")] = None,
    folder: Annotated[
        Path,
        typer.Option(
            "--dir", "--project", metavar="DIR", help="A new folder, or an earlier demo to replace."
        ),
    ] = Path("rootcase-demo"),
    list_only: Annotated[bool, typer.Option("--list", help="List the scenarios.")] = False,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="DataHub's sample data, for a scenario that needs it.")
    ] = None,
    repeat: Annotated[
        bool, typer.Option("--repeat", help="Resolve the incident and let it recur, to see memory at work.")
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="The console's. By default 8000, if it is free."),
    ] = None,
    no_console: Annotated[
        bool, typer.Option("--no-console", help="In a terminal, serve no console and exit at the end.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Build a demo warehouse, break it, and find the cause."""
    with opened(folder, as_json) as commands:
        from rootcase.starter import demo

        if list_only:
            raise typer.Exit(demo.list_scenarios(commands))
        raise typer.Exit(demo.play(commands, scenario, data, repeat, port, with_console=not no_console))
