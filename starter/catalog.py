"""`rootcase catalog import` and `rootcase lineage`. Neither needs a dbt project or Temporal."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from rootcase.cases.case import AssetContext, DbtOptions
from rootcase.cases.errors import UserError
from rootcase.cases.settings import Settings, load_settings
from rootcase.cases.store import open_store
from rootcase.cases.wording import count, listed
from rootcase.connectors.catalog import Catalog, open_catalog
from rootcase.connectors.catalog.context_assets import identify
from rootcase.connectors.catalog.graph import Graph
from rootcase.connectors.catalog.graph_links import Way
from rootcase.connectors.catalog.importing import import_files
from rootcase.connectors.catalog.sync import publish_project
from rootcase.starter.output import Output
from rootcase.warehouse.dbt.nodes import Project

Note = Callable[[str], None]


def load_files(out: Output, folder: Path, files: Sequence[Path]) -> None:
    settings, catalog = _open(folder)
    imported = import_files(catalog, files, to_server=settings.catalog.url is not None)
    out.answer(asdict(imported))
    with out.page() as page:
        entities = count(imported.entities, "entity")
        where = settings.catalog.url or "the embedded catalog"
        page.say(f"Imported {count(imported.aspects, 'aspect')} of {entities} into {where}.", "green", 0)
        if imported.unchanged:
            page.say(f"Of these, the catalog already had {imported.unchanged:,}.", indent=0)
        if imported.skipped:
            names = listed([f"{name} ({number:,})" for name, number in imported.skipped.items()], 10)
            total = count(sum(imported.skipped.values()), "aspect")
            page.say(f"Skipped {total} that the catalog cannot hold: {names}.", indent=0)


@dataclass(frozen=True)
class Walk:
    start: AssetContext
    assets: list[AssetContext]
    """Nearest first."""
    columns: dict[str, list[str]]
    """By URN, when a column was followed."""
    siblings: dict[str, list[str]]


def walk(
    note: Note, folder: Path, options: DbtOptions, text: str, way: Way, depth: int | None, column: str | None
) -> Walk:
    settings, catalog = _open(folder)
    project = _project(note, settings, options)
    if project and settings.catalog.url is None:
        publish_project(catalog, project)
        if column is not None:
            _publish_columns(note, settings, options)
    graph = Graph(catalog, project)
    start = graph.resolve(text)
    if graph.is_removed(start):
        note(f"{start} is soft-deleted.")
    columns: dict[str, list[str]] = {}
    if column is None:
        hops = graph.walk([start], way, depth)
    else:
        hops = {}
        for (urn, name), hop in graph.walk_columns([(start, column)], way, depth).items():
            hops.setdefault(urn, hop)
            columns.setdefault(urn, []).append(name)
        if not hops:
            graph.require_column(start, column)
    shown = identify(graph, {start: 0} | hops)
    siblings = {urn: graph.members(urn)[1:] for urn in hops}
    return Walk(shown[start], [shown[urn] for urn in hops], columns, siblings)


def lineage(
    out: Output, folder: Path, options: DbtOptions, text: str, way: Way, depth: int | None, column: str | None
) -> None:
    found = walk(out.note, folder, options, text, way, depth, column)
    columns = found.columns
    assets = [
        asset.model_dump(include={"urn", "hops", "id", "name", "type"})
        | {"siblings": found.siblings[asset.urn]}
        | ({"columns": columns[asset.urn]} if columns else {})
        for asset in found.assets
    ]
    out.answer({"urn": found.start.urn, "direction": way, "column": column, "assets": assets})

    subject = found.start.name + (f".{column}" if column else "")
    with out.page() as page:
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


def spellings(folder: Path, options: DbtOptions, text: str) -> list[str]:
    """Every URN of the asset that a name means, and its dbt unique id."""
    settings, catalog = _open(folder)
    project = _project(lambda _: None, settings, options)
    if project and settings.catalog.url is None:
        publish_project(catalog, project)
    graph = Graph(catalog, project)
    urn = graph.resolve(text)
    return [*graph.members(urn), *filter(None, [graph.node_id(urn)])]


def _publish_columns(note: Note, settings: Settings, options: DbtOptions) -> None:
    from rootcase.activities.publishing import publish

    try:
        publish(settings, open_store(settings), options)
    except UserError as error:
        note(f"The dbt project's column lineage was not brought up to date. {error}")


def _open(folder: Path) -> tuple[Settings, Catalog]:
    if not folder.expanduser().is_dir():
        raise UserError(f"There is no folder {folder}.", "Check --project.")
    settings = load_settings(folder)
    return settings, open_catalog(settings, open_store(settings))


def _project(note: Note, settings: Settings, options: DbtOptions) -> Project | None:
    if not settings.has_project:
        return None
    from rootcase.warehouse.dbt.project import load_project

    try:
        return load_project(settings.project_dir, options)
    except UserError as error:
        note(f"The dbt project is left out. {error}")
        return None
