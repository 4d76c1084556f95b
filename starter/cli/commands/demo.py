"""Build a demo warehouse, break it, and find the cause."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from filelock import FileLock, Timeout

from rootcase.cases.models.case import Case, DbtOptions, now
from rootcase.errors import UserError
from rootcase.runtime.embedded.server import LOCK
from rootcase.scenarios.catalog import (
    DEFAULT_SCENARIO,
    CatalogFault,
    Edit,
    Scenario,
    all_scenarios,
    get_scenario,
)
from rootcase.scenarios.compare import differences
from rootcase.scenarios.faults import edited
from rootcase.scenarios.stage import play as play_fault
from rootcase.scenarios.stage import stage, undo
from rootcase.starter import incident_json
from rootcase.starter.actions import Actions
from rootcase.starter.cli.decisions import give_verdict
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import COULD_NOT, WELL, Invocation
from rootcase.warehouse.demo.builder import require_dbt

if TYPE_CHECKING:
    from rootcase.starter.server.demo_console import DemoConsole

MARKER = ".rootcase-demo"


def _list_scenarios(run: Invocation) -> int:
    scenarios = all_scenarios().values()
    run.out.answer({"scenarios": [s.model_dump(include={"name", "title", "story"}) for s in scenarios]})
    with run.out.page() as page:
        for scenario in scenarios:
            default = " (the default)" if scenario.name == DEFAULT_SCENARIO else ""
            page.heading(f"{scenario.name}{default}: {scenario.title}")
            page.say(scenario.story)
    return WELL


@command()
def main(
    run: Invocation,
    name: Annotated[
        str | None, typer.Argument(metavar="[SCENARIO]", help="Which fault to play. See --list.")
    ] = None,
    project: Annotated[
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
) -> int:
    if list_only:
        return _list_scenarios(run)
    scenario = get_scenario(name or DEFAULT_SCENARIO)
    if repeat and not scenario.fault:
        raise UserError(
            f"The scenario {scenario.name} has no warehouse fault to repeat.", "Leave out --repeat."
        )
    if data and not scenario.catalog:
        raise UserError(f"The scenario {scenario.name} builds its own data.", "Leave out --data.")
    _forget("ROOTCASE_PAGERDUTY_")  # A planted fault must wake nobody.
    if no_console or not run.out.is_interactive():
        return _play(run, scenario, data, repeat, None)

    from rootcase.starter.server.app import listen
    from rootcase.starter.server.demo_console import DemoConsole

    with DemoConsole(listen(run.out, port)) as console:
        return _play(run, scenario, data, repeat, console)


def _play(
    run: Invocation, scenario: Scenario, data: Path | None, repeat: bool, console: "DemoConsole | None"
) -> int:
    out, folder = run.out, run.project.expanduser()
    if scenario.catalog:
        found = _on_catalog(run, scenario, scenario.catalog, data, console)
    elif scenario.patrol:
        found = _on_patrol(run, scenario, console)
    else:
        found = _on_warehouse(run, scenario, repeat, console)
    problems = differences(scenario, found)
    problem = f"The demo did not find what its scenario expects. {' '.join(problems)}"
    out.answer(
        {"scenario": scenario.name, "project": str(folder.resolve())}
        | incident_json.incidents(found)
        | ({"error": problem} if problems else {})
    )
    with out.page() as page:
        run.report(page, found)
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
            return _offer_verdict(run, waiting[0]) if waiting and out.is_interactive() else WELL
        return WELL
    with suppress(typer.Abort, KeyboardInterrupt):
        link = f"{console.url}/case/{waiting[0].id}" if waiting else console.url
        with out.page() as page:
            page.heading(f"The console stays up until Ctrl-C: {link}")
            if waiting:
                page.say("Give your verdict there, or here. The first one stands.", indent=0)
        if waiting:
            _offer_verdict(run, waiting[0])
            with out.page() as page:
                page.heading(f"Still serving, until Ctrl-C: {console.url}", "dim")
        console.stay()
    return WELL


def _on_warehouse(
    run: Invocation, scenario: Scenario, repeat: bool, console: "DemoConsole | None"
) -> list[Case]:
    out, folder = run.out, run.project.expanduser()
    require_dbt()
    # These describe the user's own project, and would send the demo to their warehouse and their workers.
    _forget("DBT_", "ROOTCASE_STORE_")
    options = DbtOptions(profiles_dir=str(folder.resolve()))

    def learn(_: Path) -> None:
        recorded = run.actions.baseline(options)
        out.progress("set-up", f"Recorded a baseline, with {recorded.invariants} learned invariants.")
        if scenario.proposed:
            _check_edit(run, folder, scenario.proposed, options)

    def tell(text: str) -> None:
        out.progress("set-up", text)
        if console and (folder / "dbt_project.yml").exists():
            console.start(run.working_actions().settings)

    with _demo_folder(folder):
        _introduce(run, scenario, console)
        tell(f"Building the demo warehouse in {folder}. dbt runs {'four times' if repeat else 'twice'}.")
        stage(folder, scenario, on_step=tell, on_healthy=learn)
    actions = _actions(run, console)
    found = actions.investigate(options, run.on_event)
    if not repeat:
        return found
    for case in found:
        actions.decide(case.id, "acknowledge", by="demo")
        tell(f"Acknowledged case {case.id}.")
    undo(folder, tell)
    actions.investigate(options, run.on_event)
    play_fault(folder, scenario, on_step=tell)
    return actions.investigate(options, run.on_event)


def _check_edit(run: Invocation, folder: Path, edit: Edit, options: DbtOptions) -> None:
    from rootcase.preview.checkout import Base
    from rootcase.preview.wording import sections

    run.out.progress("check", f"`rootcase check` replays an edit to {edit.path}: `{edit.replace}`.")
    with edited(folder, edit) as before:
        preview = run.actions.check(options, Base("", {edit.path: before}))
    told = dict(sections(preview))
    for item in (*told.get("Would fail", ()), *told.get("Rows", ())):
        run.out.progress("check", item.text)
    run.out.progress("check", "Nothing was built. The edit is taken back.")


def _on_catalog(
    run: Invocation,
    scenario: Scenario,
    fault: CatalogFault,
    data: Path | None,
    console: "DemoConsole | None",
) -> list[Case]:
    from rootcase.connectors.datahub import open_catalog
    from rootcase.scenarios.catalog_fault import pack_index, stage_catalog

    index = pack_index(fault, data)
    actions = _without_warehouse(run, scenario, console)
    catalog = open_catalog(actions.settings, actions.store())
    event = stage_catalog(catalog, fault, index, lambda text: run.out.progress("set-up", text))
    return actions.take(event, run.on_event)


def _on_patrol(run: Invocation, scenario: Scenario, console: "DemoConsole | None") -> list[Case]:
    from rootcase.connectors.datahub import open_catalog
    from rootcase.scenarios.estate import stage_estate

    actions = _without_warehouse(run, scenario, console)
    catalog = open_catalog(actions.settings, actions.store())
    imported = stage_estate(catalog, scenario, actions.settings.project_dir, now())
    run.out.progress("set-up", f"Imported {imported.entities:,} entities into the embedded catalog.")
    return actions.patrol(DbtOptions(), run.on_event)[1]


def _without_warehouse(run: Invocation, scenario: Scenario, console: "DemoConsole | None") -> Actions:
    folder = run.project.expanduser()
    # These would put the sample, and the fault, into the user's own catalog.
    _forget("DATAHUB_GMS_", "ROOTCASE_HOME", "ROOTCASE_STORE_")
    run.needs_dbt = False
    with _demo_folder(folder):
        folder.mkdir(parents=True, exist_ok=True)
        _mark(folder)
    _introduce(run, scenario, console)
    return _actions(run, console)


def _actions(run: Invocation, console: "DemoConsole | None") -> Actions:
    """The console must hold Temporal before the demo needs it, or each would start its own in turn."""
    actions = run.working_actions()
    if console:
        console.start(actions.settings)
        console.ready()
    return actions


def _forget(*prefixes: str) -> None:
    for variable in [variable for variable in os.environ if variable.startswith(prefixes)]:
        del os.environ[variable]


def _introduce(run: Invocation, scenario: Scenario, console: "DemoConsole | None") -> None:
    with run.out.aside() as page:
        page.heading(scenario.title)
        page.say(scenario.story, indent=0)
        if console:
            page.heading(f"Watch it unfold in the console: {console.url}", "bold cyan")
        page.gap()


def _offer_verdict(run: Invocation, case: Case) -> int:
    answer = ""
    while answer not in ("a", "d", "l"):
        question = "\nYour verdict: (a)cknowledge, (d)ismiss or (l)ater"
        answer = typer.prompt(question, default="later").strip().lower()[:1]
    reason = typer.prompt("Why", default="", show_default=False) if answer == "d" else ""
    if answer == "l":
        return WELL
    return give_verdict(run, case.id, "acknowledge" if answer == "a" else "dismiss", reason=reason)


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
