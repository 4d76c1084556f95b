"""Walk the catalog's lineage from an asset."""

from typing import Annotated

import typer

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.wording import count, listed
from rootcase.connectors.datahub.graph.links import Way
from rootcase.starter.cli.definition import command
from rootcase.starter.cli.invocation import Invocation
from rootcase.starter.lineage import walk


@command(needs_dbt=False, without=["profiles_dir", "profile", "target"])
def main(
    run: Invocation,
    dbt: DbtOptions,
    text: Annotated[str, typer.Argument(metavar="ASSET", help="A URN, a dbt unique id or a name.")],
    downstream: Annotated[bool, typer.Option("--downstream", help="What is made from it.")] = False,
    upstream: Annotated[bool, typer.Option("--upstream", help="What it is made from.")] = False,
    depth: Annotated[
        int | None, typer.Option(min=1, max=1_000_000, metavar="N", help="Most hops. By default, any number.")
    ] = None,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="Follow one column.")] = None,
) -> None:
    if downstream == upstream:
        raise typer.BadParameter("give either --downstream or --upstream.")
    way: Way = "upstream" if upstream else "downstream"
    found = walk(run.out.note, run.project, dbt, text, way, depth, column)
    columns = found.columns
    assets = [
        asset.model_dump(include={"urn", "hops", "id", "name", "type"})
        | {"siblings": found.siblings[asset.urn]}
        | ({"columns": columns[asset.urn]} if columns else {})
        for asset in found.assets
    ]
    run.out.answer({"urn": found.start.urn, "direction": way, "column": column, "assets": assets})

    subject = found.start.name + (f".{column}" if column else "")
    with run.out.page() as page:
        if not assets:
            known = "column lineage" if column else "assets"
            page.say(f"The catalog has no {known} {way} of {subject}.", indent=0)
            return
        page.heading(f"{count(len(assets), 'asset')} {way} of {subject}")
        header = ["Hops", "Type", "Name", *(["Columns"] if columns else []), "Id"]
        rows = [
            [str(each.hops), each.type, each.name, *([listed(columns[each.urn])] if columns else []), each.id]
            for each in found.assets
        ]
        page.table(header, rows, "  ")
