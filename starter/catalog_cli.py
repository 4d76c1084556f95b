"""The names, options and help of the commands on the catalog."""

from pathlib import Path
from typing import Annotated

import typer

from rootcase.starter.arguments import (
    HERE,
    AsJson,
    Profile,
    ProfilesDir,
    Project,
    Target,
    TargetPath,
    opened,
)

app = typer.Typer(rich_markup_mode=None)
catalog_app = typer.Typer(help="Put metadata into the catalog.", rich_markup_mode=None)
app.add_typer(catalog_app, name="catalog")


@catalog_app.command(name="import")
def import_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="DataHub's JSON: MCPs or MCEs.")],
    project: Project = HERE,
    as_json: AsJson = False,
) -> None:
    """Load DataHub metadata files. A broken one changes nothing."""
    with opened(project, as_json) as commands:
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
    with opened(project, as_json) as commands:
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
    with opened(project, as_json) as commands:
        from rootcase.starter import catalog

        options = commands.dbt(None, None, None, target_path)
        catalog.lineage(
            commands.out, project, options, asset, "upstream" if upstream else "downstream", depth, column
        )
