"""What assets are called, and which asset a person means by a name."""

from collections.abc import Callable, Collection, Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple

from datahub.metadata import schema_classes as models

from rootcase.cases.wording import listed
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.graph.identity import Identity
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.errors import UserError
from rootcase.warehouse.dbt.nodes import Project

MAX_CHOICES = 10

# For each entity type, the aspects that may name it, with their fields. The first that has a name wins.
_NAMED_BY: dict[str, tuple[tuple[Any, ...], ...]] = {
    "dataset": ((models.DatasetPropertiesClass, "name"),),
    "chart": ((models.ChartInfoClass, "title"),),
    "dashboard": ((models.DashboardInfoClass, "title"),),
    "dataJob": ((models.DataJobInfoClass, "name"),),
    "dataProcessInstance": ((models.DataProcessInstancePropertiesClass, "name"),),
    "mlModel": ((models.MLModelPropertiesClass, "name"),),
    "mlModelGroup": ((models.MLModelGroupPropertiesClass, "name"),),
    "corpuser": (
        (models.CorpUserEditableInfoClass, "displayName"),
        (models.CorpUserInfoClass, "displayName", "fullName"),
    ),
    "corpGroup": ((models.CorpGroupInfoClass, "displayName"),),
    "tag": ((models.TagPropertiesClass, "name"),),
    "glossaryTerm": ((models.GlossaryTermInfoClass, "name"),),
    "domain": ((models.DomainPropertiesClass, "name"),),
}
_OTHER_ASSETS = ("chart", "dashboard", "dataJob", "mlFeature", "mlPrimaryKey", "mlModel", "mlModelGroup")


class Name(NamedTuple):
    text: str
    dbt_id: str | None = None


def read_names(catalog: Catalog, entities: Collection[str]) -> dict[str, Name]:
    """Each entity's display name, or failing that the name in its URN."""
    found: dict[str, Name] = {}
    for entity_type, sources in _NAMED_BY.items():
        prefix = f"urn:li:{entity_type}:"
        for kind, *fields in sources:
            wanted = [urn for urn in entities if urn.startswith(prefix) and urn not in found]
            for urn, aspect in catalog.read(wanted, kind).items() if wanted else ():
                text = next(filter(None, (getattr(aspect, field) for field in fields)), None)
                dbt_id = (getattr(aspect, "customProperties", None) or {}).get(urns.DBT_ID_PROPERTY)
                if text or dbt_id:
                    found[urn] = Name(text or key_name(urn), dbt_id)
    return {urn: found.get(urn) or Name(key_name(urn)) for urn in entities}


def key_name(urn: str) -> str:
    if dataset := urns.split_dataset(urn):
        return urns.decode(dataset.name)
    if not urns.is_urn(urn):
        return urn
    key = urn.split(":", 3)[3]
    if key.startswith("(") and len(parts := key[1:-1].split(",")) > 1:
        key = parts[1] if urns.entity_type(urn) in ("mlModel", "mlModelGroup") else parts[-1]
    return urns.decode(key)


def resolve(catalog: Catalog, project: Project | None, identity: Identity, text: str) -> str:
    text = text.strip()
    if text.startswith("urn:"):
        if urns.is_urn(text) and identity.group(text).known:
            return identity.group(text).members[0]
        raise UserError(f"The catalog does not know {text}.", "Check the URN, or give the asset's name.")
    offered: set[str] = set()
    for names in _namings(catalog, project, identity):
        found = [urn for name, urn in names() if _fits(text, name, offered)]
        identity.load(found)
        assets = sorted({identity.group(urn).members[0] for urn in found if not identity.group(urn).removed})
        if len(assets) == 1:
            return assets[0]
        if assets:
            more = [f"and {len(assets) - MAX_CHOICES:,} more"] if len(assets) > MAX_CHOICES else []
            choices = "\n  ".join(["Give one of their URNs:", *assets[:MAX_CHOICES], *more])
            raise UserError(f"`{text}` could mean {len(assets):,} assets.", choices)
    if not offered:
        raise UserError(
            f"The catalog is empty, so it does not know `{text}`.",
            "Run this in a dbt project, load files with `rootcase catalog import`, or set DATAHUB_GMS_URL.",
        )
    close = get_close_matches(text.lower(), offered, n=3, cutoff=0.75)
    fix = f"Did you mean {' or '.join(close)}?" if close else "Give a URN, a dbt unique id or a name."
    raise UserError(f"The catalog has no asset called `{text}`.", fix)


def require_column(catalog: Catalog, members: list[str], column: str) -> None:
    datasets = [urn for urn in members if urns.entity_type(urn) == "dataset"]
    schemas = catalog.read(datasets, models.SchemaMetadataClass).values()
    names = sorted({urns.column_name(field.fieldPath) for schema in schemas for field in schema.fields})
    if names and urns.column_name(column) not in names:
        close = get_close_matches(column.lower(), names, n=3)
        fix = f"Did you mean {' or '.join(close)}?" if close else f"It lists {listed(names, MAX_CHOICES)}."
        raise UserError(f"The catalog lists no column `{column}` in {key_name(members[0])}.", fix)


def _fits(text: str, name: str, offered: set[str]) -> bool:
    """A name is also known by its end: `orders` and `raw.orders` both fit `shop.raw.orders`."""
    name = name.lower()
    offered.update((name, name.rpartition(".")[2]))
    return bool(text) and f".{name}".endswith(f".{text.lower()}")


def _namings(
    catalog: Catalog, project: Project | None, identity: Identity
) -> tuple[Callable[[], Iterator[tuple[str, str]]], ...]:
    """Ways to name assets, as (name, URN), in the order in which they are tried."""

    def as_in_ref() -> Iterator[tuple[str, str]]:
        return (
            (name, urn) for name, urn in in_project() if name.startswith(("model.", "seed.", "snapshot."))
        )

    def in_project() -> Iterator[tuple[str, str]]:
        return ((node_id, urn) for urn, ids in identity.nodes.items() for node_id in ids)

    def in_catalog() -> Iterator[tuple[str, str]]:
        entities = [*identity.datasets, *(urn for kind in _OTHER_ASSETS for urn in catalog.urns(kind))]
        for urn, name in read_names(catalog, entities).items():
            yield from ((text, urn) for text in (key_name(urn), *name) if text)

    return (as_in_ref, in_project, in_catalog) if project else (in_catalog,)
