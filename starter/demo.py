"""`rootcase demo`: stages a scenario, then investigates it as any other project."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from filelock import FileLock, Timeout

from rootcase.cases.case import Case, DbtOptions, now
from rootcase.cases.errors import UserError
from rootcase.scenarios.catalog import DEFAULT_SCENARIO, CatalogFault, Scenario, all_scenarios, get_scenario
from rootcase.scenarios.compare import differences
from rootcase.scenarios.stage import play as play_fault
from rootcase.scenarios.stage import stage, undo
from rootcase.starter import incident
from rootcase.starter.commands import COULD_NOT, WELL, Commands
from rootcase.starter.desk import Desk
from rootcase.warehouse.demo.builder import require_dbt
from rootcase.workflows.server import LOCK

if TYPE_CHECKING:
    from rootcase.starter.demo_console import DemoConsole

MARKER = ".rootcase-demo"


def list_scenarios(commands: Commands) -> int:
    scenarios = all_scenarios().values()
    commands.out.answer({"scenarios": [s.model_dump(include={"name", "title", "story"}) for s in scenarios]})
    with commands.out.page() as page:
        for scenario in scenarios:
            default = " (the default)" if scenario.name == DEFAULT_SCENARIO else ""
            page.heading(f"{scenario.name}{default}: {scenario.title}")
            page.say(scenario.story)
    return WELL


def play(
    commands: Commands,
    name: str | None,
    data: Path | None,
    repeat: bool = False,
    port: int | None = None,
    *,
    with_console: bool = True,
) -> int:
    scenario = get_scenario(name or DEFAULT_SCENARIO)
    if repeat and not scenario.fault:
        raise UserError(
            f"The scenario {scenario.name} has no warehouse fault to repeat.", "Leave out --repeat."
        )
    if data and not scenario.catalog:
        raise UserError(f"The scenario {scenario.name} builds its own data.", "Leave out --data.")
    if not (with_console and commands.out.is_interactive()):
        return _play(commands, scenario, data, repeat, None)

    from rootcase.starter.demo_console import DemoConsole
    from rootcase.starter.server import listen

    with DemoConsole(listen(commands.out, port)) as console:
        return _play(commands, scenario, data, repeat, console)


def _play(
    commands: Commands, scenario: Scenario, data: Path | None, repeat: bool, console: "DemoConsole | None"
) -> int:
    out, folder = commands.out, commands.project.expanduser()
    if scenario.catalog:
        found = _on_catalog(commands, scenario, scenario.catalog, data, console)
    elif scenario.patrol:
        found = _on_patrol(commands, scenario, console)
    else:
        found = _on_warehouse(commands, scenario, repeat, console)
    problems = differences(scenario, found)
    problem = f"The demo did not find what its scenario expects. {' '.join(problems)}"
    out.answer(
        {"scenario": scenario.name, "project": str(folder.resolve())}
        | incident.incidents(found)
        | ({"error": problem} if problems else {})
    )
    with out.page() as page:
        commands.report(page, found)
        if not problems:
            planted = "faults that were" if len(found) > 1 else "fault that was"
            outcome = f"Rootcase found the {planted} planted" if found else "No fault, and no incident"
            page.heading(f"{outcome}. The demo worked.", "bold green")
    if problems:
        out.error(problem)
        return COULD_NOT
    waiting = [case for case in found if case.status == "awaiting_verdict"]
    if console is None:
        with suppress(typer.Abort):
            return _offer_verdict(commands, waiting[0]) if waiting and out.is_interactive() else WELL
        return WELL
    with suppress(typer.Abort, KeyboardInterrupt):
        link = f"{console.url}/case/{waiting[0].id}" if waiting else console.url
        with out.page() as page:
            page.heading(f"The console stays up until Ctrl-C: {link}")
            if waiting:
                page.say("Give your verdict there, or here. The first one stands.", indent=0)
        if waiting:
            _offer_verdict(commands, waiting[0])
            with out.page() as page:
                page.heading(f"Still serving, until Ctrl-C: {console.url}", "dim")
        console.stay()
    return WELL


def _on_warehouse(
    commands: Commands, scenario: Scenario, repeat: bool, console: "DemoConsole | None"
) -> list[Case]:
    out, folder = commands.out, commands.project.expanduser()
    require_dbt()
    # These describe the user's own project, and would send the demo to their warehouse and their workers.
    _forget("DBT_", "ROOTCASE_STORE_")
    options = DbtOptions(profiles_dir=str(folder.resolve()))

    def learn(_: Path) -> None:
        recorded = commands.desk.baseline(options)
        out.progress("set-up", f"Recorded a baseline, with {recorded.invariants} learned invariants.")

    def tell(text: str) -> None:
        out.progress("set-up", text)
        if console and (folder / "dbt_project.yml").exists():
            console.start(commands.working_desk().settings)

    with _demo_folder(folder):
        _introduce(commands, scenario, console)
        tell(f"Building the demo warehouse in {folder}. dbt runs {'four times' if repeat else 'twice'}.")
        stage(folder, scenario, on_step=tell, on_healthy=learn)
    desk = _desk(commands, console)
    found = desk.investigate(options, commands.on_event)
    if not repeat:
        return found
    for case in found:
        desk.decide(case.id, "acknowledge", by="demo")
        tell(f"Acknowledged case {case.id}.")
    undo(folder, tell)
    desk.investigate(options, commands.on_event)
    play_fault(folder, scenario, on_step=tell)
    return desk.investigate(options, commands.on_event)


def _on_catalog(
    commands: Commands,
    scenario: Scenario,
    fault: CatalogFault,
    data: Path | None,
    console: "DemoConsole | None",
) -> list[Case]:
    from rootcase.connectors.catalog import open_catalog
    from rootcase.scenarios.catalog_fault import pack_index, stage_catalog

    index = pack_index(fault, data)
    desk = _without_warehouse(commands, scenario, console)
    catalog = open_catalog(desk.settings, desk.store())
    event = stage_catalog(catalog, fault, index, lambda text: commands.out.progress("set-up", text))
    return desk.take(event, commands.on_event)


def _on_patrol(commands: Commands, scenario: Scenario, console: "DemoConsole | None") -> list[Case]:
    from rootcase.connectors.catalog import open_catalog
    from rootcase.scenarios.estate import stage_estate

    desk = _without_warehouse(commands, scenario, console)
    catalog = open_catalog(desk.settings, desk.store())
    imported = stage_estate(catalog, scenario, desk.settings.project_dir, now())
    commands.out.progress("set-up", f"Imported {imported.entities:,} entities into the embedded catalog.")
    return desk.patrol(DbtOptions(), commands.on_event)[1]


def _without_warehouse(commands: Commands, scenario: Scenario, console: "DemoConsole | None") -> Desk:
    folder = commands.project.expanduser()
    # These would put the sample, and the fault, into the user's own catalog.
    _forget("DATAHUB_GMS_", "ROOTCASE_HOME", "ROOTCASE_STORE_")
    commands.needs_dbt = False
    with _demo_folder(folder):
        folder.mkdir(parents=True, exist_ok=True)
        _mark(folder)
    _introduce(commands, scenario, console)
    return _desk(commands, console)


def _desk(commands: Commands, console: "DemoConsole | None") -> Desk:
    """The console must hold Temporal before the demo needs it, or each would start its own in turn."""
    desk = commands.working_desk()
    if console:
        console.start(desk.settings)
        console.ready()
    return desk


def _forget(*prefixes: str) -> None:
    for variable in [variable for variable in os.environ if variable.startswith(prefixes)]:
        del os.environ[variable]


def _introduce(commands: Commands, scenario: Scenario, console: "DemoConsole | None") -> None:
    with commands.out.aside() as page:
        page.heading(scenario.title)
        page.say(scenario.story, indent=0)
        if console:
            page.heading(f"Watch it unfold in the console: {console.url}", "bold cyan")
        page.gap()


def _offer_verdict(commands: Commands, case: Case) -> int:
    answer = ""
    while answer not in ("a", "d", "l"):
        question = "\nYour verdict: (a)cknowledge, (d)ismiss or (l)ater"
        answer = typer.prompt(question, default="later").strip().lower()[:1]
    reason = typer.prompt("Why", default="", show_default=False) if answer == "d" else ""
    if answer == "l":
        return WELL
    return commands.decide(case.id, "acknowledge" if answer == "a" else "dismiss", reason=reason)


@contextmanager
def _demo_folder(folder: Path) -> Iterator[None]:
    """Hands over an empty folder, and marks what is built in it as a demo, even if that fails midway."""
    try:
        if (folder / MARKER).is_file():
            _require_idle(folder)
            _empty(folder)
        elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(
                f"{folder.resolve()} is not an empty folder or an earlier demo, so it was left as it is.",
                "Name a new folder with --dir.",
            )
    except OSError as error:
        raise UserError(
            f"Cannot use {folder}: {error.strerror}.", "Name another folder with --dir."
        ) from None
    try:
        yield
    finally:
        if (folder / "dbt_project.yml").exists():
            _mark(folder)


def _mark(folder: Path) -> None:
    (folder / MARKER).write_text("`rootcase demo` made this folder, and replaces all that is in it.\n")
    (folder / ".gitignore").write_text("*\n")


def _require_idle(folder: Path) -> None:
    for lock in folder.glob(f"*/{LOCK}"):
        try:
            FileLock(lock).acquire(blocking=False).lock.release()
        except Timeout:
            raise UserError(
                f"Another Rootcase command is using the demo in {folder}.", "Stop it, or name another --dir."
            ) from None


def _empty(folder: Path) -> None:
    # The marker goes last, so that an interrupted removal can be finished.
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name == MARKER):
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
