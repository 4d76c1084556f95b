"""Load DataHub metadata files. A broken one changes nothing."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from rootcase.cases.wording import count, listed
from rootcase.connectors.datahub.importing.load import import_files
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.lineage import open_folder


@command(needs_dbt=False)
def main(
    run: Invocation,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="DataHub's JSON: MCPs or MCEs.")],
) -> None:
    settings, catalog = open_folder(run.project)
    imported = import_files(catalog, files, to_server=settings.catalog.url is not None)
    run.out.answer(asdict(imported))
    with run.out.page() as page:
        entities = count(imported.entities, "entity")
        where = settings.catalog.url or "the embedded catalog"
        page.say(f"Imported {count(imported.aspects, 'aspect')} of {entities} into {where}.", "green", 0)
        if imported.unchanged:
            page.say(f"Of these, the catalog already had {imported.unchanged:,}.", indent=0)
        if imported.skipped:
            names = listed([f"{name} ({number:,})" for name, number in imported.skipped.items()], 10)
            total = count(sum(imported.skipped.values()), "aspect")
            page.say(f"Skipped {total} that the catalog cannot hold: {names}.", indent=0)
