"""A small project and cases on it, for the catalog's tests."""

from dataclasses import replace
from pathlib import Path

from datahub.metadata import schema_classes as models

from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Cause, Check
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.connectors.datahub import open_catalog
from rootcase.connectors.datahub.publishing.project import publish_project
from rootcase.connectors.datahub.urns import asset_urn
from rootcase.warehouse.dbt import nodes
from rootcase.warehouse.dbt.nodes import Column, Macro, Node, Project, Relation

RAW = "source.shop.raw.orders"
CUSTOMERS = "seed.shop.customers"
STAGED = "model.shop.staged"
JOINED = "model.shop.joined"
REVENUE = "model.shop.revenue"
REPORT = "exposure.shop.report"
TEST = "test.shop.totals_match"


def node(node_id, *parents, table=None, **fields):
    kind, *_, name = node_id.split(".")
    if kind not in ("test", "exposure"):
        fields.setdefault("relation", Relation("Shop", "main", table or name, ""))
    return Node(node_id, kind, name, parents=parents, **fields)


def macro(name, *calls):
    return Macro(f"macro.shop.{name}", "shop", "", "", tuple(f"macro.shop.{call}" for call in calls))


def shop(*changes, without=()):
    """raw.orders > staged > joined (ephemeral, also reads customers) > revenue > report."""
    total = Column("Total", "In cents", "decimal(9,2)", ("money",), {"term": "Gross sales"})
    listed = [
        node(
            RAW, owners=("Point of sale (EU)",), tags=("raw",), columns={"total": total}, description="Sales"
        ),
        node(CUSTOMERS),
        node(STAGED, RAW, macros=("macro.shop.money",)),
        node(JOINED, STAGED, CUSTOMERS, relation=None, materialized="ephemeral"),
        node(REVENUE, JOINED, owners=("finance",), tags=("daily",), meta={"terms": ["Revenue", 7]}),
        node(REPORT, REVENUE, owners=("board",)),
        node(TEST, REVENUE, macros=("macro.shop.matches",), test=nodes.TestSpec()),
        *changes,
    ]
    macros = [macro("money", "cents"), macro("cents", "money"), macro("matches")]
    kept = {each.id: each for each in listed if each.id not in without}
    return Project("shop", Path(), Path("target"), "duckdb", kept, {each.id: each for each in macros})


SHOP = shop()


def edited(node_id, **fields):
    return replace(SHOP.nodes[node_id], **fields)


def urn(node_id):
    return asset_urn(SHOP.nodes[node_id], "PROD")


def published(home, project=SHOP):
    catalog = open_catalog(Settings(project_dir=home, home=home), Store(home))
    publish_project(catalog, project)
    return catalog


def case_on(*assets, column=None, **fields):
    causes = [
        Cause(asset=a, column=column, kind="nulls", grade="proven", summary=f"{a} broke.") for a in assets
    ]
    check = Check(id=TEST, kind="test", name="totals_match", assets=[REVENUE])
    return Case(**{"id": "c1", "status": "awaiting_verdict", "checks": [check], "causes": causes, **fields})


def aspect(catalog, entity, kind):
    return catalog.read([entity], kind).get(entity)


def tags(catalog, node_id):
    found = aspect(catalog, urn(node_id), models.GlobalTagsClass)
    return sorted(entry.tag.removeprefix("urn:li:tag:") for entry in found.tags) if found else []


def record_writes(catalog):
    """The list that gains each proposal emitted from now on."""
    written, emit = [], catalog.emit

    def recording(proposals):
        written.extend(proposals)
        emit(proposals)

    catalog.emit = recording
    return written
