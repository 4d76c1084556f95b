"""The command line's names, options and help. The work is imported on use, to keep `--help` quick."""

import atexit
import gc
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from rootcase.starter import fix_cli, mcp_cli, proposals_cli, train_cli
from rootcase.starter.arguments import (
    HERE,
    AsJson,
    By,
    CaseId,
    Profile,
    ProfilesDir,
    Project,
    Target,
    TargetPath,
)
from rootcase.starter.arguments import opened as _commands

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
    as_json: AsJson = False,
) -> None:
    """Build a demo warehouse, break it, and find the cause."""
    with _commands(folder, as_json) as commands:
        from rootcase.starter import demo

        if list_only:
            raise typer.Exit(demo.list_scenarios(commands))
        raise typer.Exit(demo.play(commands, scenario, data, repeat))


@app.command()
def baseline(
    project: Project = HERE,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    as_json: AsJson = False,
) -> None:
    """Learn from the current, healthy build."""
    with _commands(project, as_json) as commands:
        raise typer.Exit(commands.baseline(commands.dbt(profiles_dir, profile, target, target_path)))


@app.command()
def investigate(
    project: Project = HERE,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    state: Annotated[
        str | None, typer.Option(metavar="DIR", help="As in dbt: the manifest of an earlier, healthy run.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the causes of the last dbt run's failures."""
    with _commands(project, as_json) as commands:
        options = commands.dbt(profiles_dir, profile, target, target_path)
        raise typer.Exit(commands.investigate(options.model_copy(update={"state": state})))


@app.command()
def cases(
    only_open: Annotated[bool, typer.Option("--open", help="Leave out dismissed and resolved.")] = False,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """List the cases, newest first."""
    with _commands(project, as_json) as commands:
        commands.cases(only_open)


@app.command()
def show(
    case_id: CaseId,
    sql: Annotated[bool, typer.Option("--sql", help="Print each query with its result.")] = False,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """Show one case."""
    with _commands(project, as_json) as commands:
        commands.show(case_id, sql)


@app.command()
def ack(
    case_id: CaseId,
    only: Annotated[
        list[str] | None, typer.Option(metavar="INVARIANT", help="Promote only this one. May be repeated.")
    ] = None,
    none: Annotated[bool, typer.Option("--none", help="Promote nothing.")] = False,
    by: By = None,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """Agree with a finding, and promote its invariants."""
    if only and none:
        raise typer.BadParameter("give --only or --none, not both.")
    with _commands(project, as_json) as commands:
        raise typer.Exit(commands.decide(case_id, "acknowledge", by=by, invariants=[] if none else only))


@app.command()
def dismiss(
    case_id: CaseId,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept with the case.")] = "",
    by: By = None,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """Close a case, and promote nothing."""
    with _commands(project, as_json) as commands:
        raise typer.Exit(commands.decide(case_id, "dismiss", by=by, reason=reason))


@app.command()
def validate(
    project: Project = HERE,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    as_json: AsJson = False,
) -> None:
    """Run the promoted assertions. A failure opens a case."""
    with _commands(project, as_json) as commands:
        raise typer.Exit(commands.validate(commands.dbt(profiles_dir, profile, target, target_path)))


@app.command()
def assertions(
    everything: Annotated[bool, typer.Option("--all", help="Include retired ones.")] = False,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """List the promoted assertions."""
    with _commands(project, as_json) as commands:
        commands.assertions(everything)


@app.command()
def retire(
    urn: Annotated[str, typer.Argument(metavar="URN", help="As `rootcase assertions` lists it.")],
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """Stop running a promoted assertion."""
    with _commands(project, as_json) as commands:
        commands.retire(urn)


@app.command()
def serve(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="Also answer HTTP. 0 picks a port."),
    ] = None,
    host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Where to listen. By default, on loopback.")
    ] = None,
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """Keep Temporal, its UI and a worker running, and take DataHub's events."""
    if host is not None and (port is None or not host.strip()):
        raise typer.BadParameter("--host needs an address, and --port as well.")
    with _commands(project, as_json) as commands:
        from rootcase.starter import server

        commands.needs_dbt = False
        server.serve(commands.working_desk(), commands.out, port, host or server.LOOPBACK)


@app.command()
def doctor(
    parts: Annotated[
        list[str] | None, typer.Argument(metavar="[PART]...", help="Only these, and what they need.")
    ] = None,
    project: Project = HERE,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    as_json: AsJson = False,
) -> None:
    """Check each part of the set-up, and say how to fix it. Changes nothing."""
    with _commands(project, as_json) as commands:
        from rootcase.starter.doctor.command import examine, report
        from rootcase.starter.doctor.parts import Setup

        setup = Setup(project, commands.dbt(profiles_dir, profile, target, target_path))
        raise typer.Exit(report(commands.out, examine(setup, parts or ())))


@app.command()
def connect(
    url: Annotated[
        str,
        typer.Option(
            "--url", envvar="ROOTCASE_WEBHOOK_URL", metavar="URL", help="Where `rootcase serve` answers."
        ),
    ] = "http://127.0.0.1:8000",
    pipeline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, datahub-action.yml in the project.")
    ] = None,
    no_pipeline: Annotated[bool, typer.Option("--no-pipeline", help="Write no pipeline file.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an edited file, and keep a copy.")] = False,
    wait: Annotated[
        int, typer.Option(min=1, max=3600, metavar="SECONDS", help="How long a test event may take.")
    ] = 45,
    project: Project = HERE,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    as_json: AsJson = False,
) -> None:
    """Publish to DataHub, write the action's pipeline file, and test the path."""
    if no_pipeline and (pipeline or force):
        raise typer.BadParameter("--no-pipeline goes without --pipeline and --force.")
    with _commands(project, as_json) as commands:
        from rootcase.starter import connect

        plan = connect.Plan(url, pipeline, not no_pipeline, force, wait)
        options = commands.dbt(profiles_dir, profile, target, target_path)
        raise typer.Exit(connect.connect(commands.out, project, options, plan))


app.add_typer(fix_cli.app)
app.add_typer(mcp_cli.app)
app.add_typer(proposals_cli.app)
app.add_typer(train_cli.app)

catalog_app = typer.Typer(help="Put metadata into the catalog.", rich_markup_mode=None)
app.add_typer(catalog_app, name="catalog")


@catalog_app.command(name="import")
def import_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="DataHub's JSON: MCPs or MCEs.")],
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """Load DataHub metadata files. A broken one changes nothing."""
    with _commands(project, as_json) as commands:
        from rootcase.starter.catalog import load_files

        load_files(commands.out, project, files)


@catalog_app.command()
def publish(
    project: Project = HERE,
    profiles_dir: ProfilesDir = None,
    profile: Profile = None,
    target: Target = None,
    target_path: TargetPath = None,
    as_json: AsJson = False,
) -> None:
    """Publish the dbt project: schemas, lineage, owners and tests."""
    with _commands(project, as_json) as commands:
        from rootcase.starter.publish import publish_command

        publish_command(commands, commands.dbt(profiles_dir, profile, target, target_path))


@app.command()
def lineage(
    asset: Annotated[str, typer.Argument(metavar="ASSET", help="A URN, a dbt unique id or a name.")],
    downstream: Annotated[bool, typer.Option("--downstream", help="What is made from it.")] = False,
    upstream: Annotated[bool, typer.Option("--upstream", help="What it is made from.")] = False,
    depth: Annotated[
        int | None, typer.Option(min=1, max=1_000_000, metavar="N", help="Most hops. By default, any number.")
    ] = None,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="Follow one column.")] = None,
    project: Project = HERE,
    target_path: TargetPath = None,
    as_json: AsJson = False,
) -> None:
    """Walk the catalog's lineage from an asset."""
    if downstream == upstream:
        raise typer.BadParameter("give either --downstream or --upstream.")
    with _commands(project, as_json) as commands:
        from rootcase.starter import catalog

        options = commands.dbt(None, None, None, target_path)
        catalog.lineage(
            commands.out, project, options, asset, "upstream" if upstream else "downstream", depth, column
        )


@app.command(name="eval")
def evaluate(
    project: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A dbt project to copy. By default, the bundled two.")
    ] = None,
    incidents: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="How many in all.")] = 160,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same faults.")] = 1,
    kind: Annotated[
        list[str] | None, typer.Option("--kind", metavar="KIND", help="Only this kind. May be repeated.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this incident. May be repeated.")
    ] = None,
    keep: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep and reuse incidents here.")] = None,
    relearn: Annotated[bool, typer.Option("--relearn", help="Record the kept baselines again.")] = False,
    with_baseline: Annotated[
        bool | None, typer.Option("--baseline/--no-baseline", help="Score one way. By default, both.")
    ] = None,
    memory: Annotated[bool, typer.Option(help="Also investigate again with post-mortems.")] = True,
    investigator: Annotated[
        bool, typer.Option("--investigator", help="Measure the configured model on what stays unexplained.")
    ] = False,
    jobs: Annotated[int, typer.Option(min=1, max=64, metavar="N", help="Incidents at a time.")] = 1,
    healthy_days: Annotated[
        int | None, typer.Option(min=1, max=365, metavar="N", help="Count the demo's false alarms instead.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Inject faults into a project's copy, and measure how many are found."""
    if healthy_days and (project or keep or kind or only):
        raise typer.BadParameter(
            "--healthy-days runs on the demo, without --project, --keep, --kind or --only."
        )
    with _commands(project or HERE, as_json) as commands:
        from rootcase.scenarios.evaluation.run import Plan
        from rootcase.starter import evaluation
        from rootcase.starter.evaluation_investigator import investigated

        if healthy_days:
            evaluation.quiet(commands.out, healthy_days)
        else:
            plan = Plan(
                project, keep, incidents, seed, kind or (), only or (), jobs, with_baseline, relearn, memory
            )
            (investigated if investigator else evaluation.injected)(commands.out, plan)


@app.command()
def bench(
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this benchmark. May be repeated.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure Rootcase's speed on generated data."""
    with _commands(HERE, as_json) as commands:
        from rootcase.starter.bench import bench

        bench(commands.out, only or ())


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
