"""Walks the catalog's lineage, for the command line and for agents. It needs no dbt project or Temporal."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rootcase.cases.models.case import AssetContext, DbtOptions
from rootcase.cases.store import open_store
from rootcase.config.settings import Settings, load_settings
from rootcase.connectors.datahub import Catalog, open_catalog
from rootcase.connectors.datahub.context.assets import identify
from rootcase.connectors.datahub.graph.links import Way
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.publishing.project import publish_project
from rootcase.errors import UserError
from rootcase.warehouse.dbt.nodes import Project

Note = Callable[[str], None]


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
    settings, catalog = open_folder(folder)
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


def spellings(folder: Path, options: DbtOptions, text: str) -> list[str]:
    """Every URN of the asset that a name means, and its dbt unique id."""
    settings, catalog = open_folder(folder)
    project = _project(lambda _: None, settings, options)
    if project and settings.catalog.url is None:
        publish_project(catalog, project)
    graph = Graph(catalog, project)
    urn = graph.resolve(text)
    return [*graph.members(urn), *filter(None, [graph.node_id(urn)])]


def _publish_columns(note: Note, settings: Settings, options: DbtOptions) -> None:
    from rootcase.activities.delivery.publishing import publish

    try:
        publish(settings, open_store(settings), options)
    except UserError as error:
        note(f"The dbt project's column lineage was not brought up to date. {error}")


def open_folder(folder: Path) -> tuple[Settings, Catalog]:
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
