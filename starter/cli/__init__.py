"""The command line. A command's module is imported only when it runs, which keeps the others quick."""

import ast
import atexit
import gc
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from rootcase.telemetry import opt_out

_COMMANDS = Path(__file__).with_name("commands")


class Folder(TyperGroup):
    """The commands in a folder. A folder within it is a group of commands."""

    folder = _COMMANDS

    def _files(self) -> dict[str, Path]:
        modules = {path.stem.rstrip("_"): path for path in self.folder.glob("[a-z]*.py")}
        return modules | {path.parent.name: path for path in self.folder.glob("*/__init__.py")}

    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(self._files())

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if (path := self._files().get(cmd_name)) is None:
            return None
        if path.stem == "__init__":
            group = Folder(name=cmd_name, help=_summary(path), rich_markup_mode=None)
            group.folder = path.parent
            return group
        module = ".".join(path.relative_to(_COMMANDS).with_suffix("").parts)
        with redirect_stdout(sys.stderr):  # Some libraries print as they load.
            function = import_module(f"{__name__}.commands.{module}").main
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.command(cmd_name, help=_summary(path))(function)
        return typer.main.get_command(single)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _summary(path)) for name, path in sorted(self._files().items())])


def _summary(path: Path) -> str:
    return (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]


app = typer.Typer(
    cls=Folder,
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


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # The process is ours.
        # Imports make most of its objects, and those live to the end, so searching them for garbage
        # while they load, and again on exit, only takes time.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    opt_out.switch_off()
    given = list(sys.argv[1:] if arguments is None else arguments)
    try:
        status = app(given or ["--help"], prog_name="rootcase", standalone_mode=False)
    except typer.TyperException as error:
        from rootcase.starter.cli.output.streams import Output

        message = f"{error.format_message().rstrip('.')}. See `rootcase --help`.".replace("?. ", "? ")
        Output(sys.stdout, sys.stderr, as_json="--json" in given).error(message)
        return 2
    return int(status or 0)
