"""The catalog protocol, driven by the SDK's own builders, and publishing a project through it."""

import subprocess
import sys

import pytest
from datahub.emitter import mce_builder
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata import schema_classes as models
from datahub.specific.dataset import DatasetPatchBuilder

from rootcase.connectors.datahub import changes, urns
from rootcase.connectors.datahub.changes import create_once, upsert
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.publishing.project import publish_project
from support.catalog import (
    CUSTOMERS,
    JOINED,
    RAW,
    REPORT,
    REVENUE,
    SHOP,
    STAGED,
    aspect,
    edited,
    node,
    published,
    record_writes,
    shop,
    tags,
    urn,
)


@pytest.fixture
def catalog(tmp_path):
    return published(tmp_path)


def test_urns_are_the_ones_the_sdk_makes():
    odd = node("model.shop.odd", table="Sales (EU), net")
    dataset = mce_builder.make_dataset_urn("dbt", "shop.main.sales (eu), net", "DEV")

    assert urns.asset_urn(odd, "DEV") == dataset
    assert urns.column_urn(dataset, "a(b)") == mce_builder.make_schema_field_urn(dataset, "a(b)")
    assert urn(REPORT) == mce_builder.make_dashboard_urn("dbt", REPORT)
    assert urns.owner_urn("a, b") == mce_builder.make_user_urn("a, b")
    assert urns.tag_urn("a, b") == mce_builder.make_tag_urn("dbt:a, b")


def unsigned(made):
    for proposal in made:
        proposal.systemMetadata = None
    return made


def test_proposals_are_the_ones_the_sdk_makes(catalog):
    schema = aspect(catalog, urn(RAW), models.SchemaMetadataClass)
    wrapped = MetadataChangeProposalWrapper(entityUrn=urn(RAW), aspect=schema)
    assert unsigned([upsert(urn(RAW), schema)]) == [wrapped.make_mcp()]

    source = "urn:li:incident:1"
    by = changes.attribution(source)
    tag = models.TagAssociationClass("urn:li:tag:a/b~c", attribution=by)
    owner = models.OwnerClass("urn:li:corpuser:finance", "DATAOWNER", attribution=by)
    term = models.GlossaryTermAssociationClass("urn:li:glossaryTerm:net", attribution=by)
    ours = [
        *changes.set_entries(urn(RAW), changes.TAGS, None, source, [tag]),
        *changes.set_entries(urn(RAW), changes.OWNERS, None, source, [owner]),
        *changes.set_entries(urn(RAW), changes.TERMS, None, source, [term]),
    ]
    assert (
        unsigned(ours) == DatasetPatchBuilder(urn(RAW)).add_tag(tag).add_owner(owner).add_term(term).build()
    )
    removal = changes.set_entries(urn(RAW), changes.TAGS, models.GlobalTagsClass([tag]), source, [])
    assert unsigned(removal) == DatasetPatchBuilder(urn(RAW)).remove_tag(tag.tag, source).build()


def test_create_once_keeps_the_first_write_and_upsert_the_last(catalog):
    tag = "urn:li:tag:t"
    catalog.emit([create_once(tag, models.TagPropertiesClass(name)) for name in ("first", "second")])
    assert aspect(catalog, tag, models.TagPropertiesClass).name == "first"

    catalog.emit([upsert(tag, models.TagPropertiesClass("third"))])
    assert aspect(catalog, tag, models.TagPropertiesClass).name == "third"


def test_the_sdks_patches_apply(catalog):
    add = DatasetPatchBuilder(urn(RAW)).add_tag(models.TagAssociationClass("urn:li:tag:a/b")).build()
    catalog.emit(add * 2)
    assert tags(catalog, RAW) == ["a/b", "dbt:raw"]

    catalog.emit(DatasetPatchBuilder(urn(RAW)).remove_tag("urn:li:tag:dbt:raw").build())
    assert tags(catalog, RAW) == ["a/b"]


def test_a_batch_with_a_write_that_cannot_be_applied_changes_nothing(catalog):
    unsupported = DatasetPatchBuilder(urn(RAW)).set_description("new").build()
    with pytest.raises(ValueError, match="arrayPrimaryKeys"):
        catalog.emit([upsert(urn(RAW), models.StatusClass(removed=True)), *unsupported])

    assert not aspect(catalog, urn(RAW), models.StatusClass).removed


def test_column_edges_follow_the_aspect_that_holds_them(catalog):
    source, copy = urns.column_urn(urn(RAW), "Total"), urns.column_urn(urn(STAGED), "total")
    mapping = models.FineGrainedLineageClass("FIELD_SET", "FIELD", [source], [copy])
    catalog.emit([upsert(urn(STAGED), models.UpstreamLineageClass([], [mapping]))])
    assert Graph(catalog).walk_columns([(urn(RAW), "Total")], "downstream") == {(urn(STAGED), "total"): 1}
    assert Graph(catalog).walk_columns([(urn(STAGED), "total")], "upstream") == {(urn(RAW), "total"): 1}

    catalog.emit([upsert(urn(STAGED), models.UpstreamLineageClass([]))])
    assert Graph(catalog).walk_columns([(urn(RAW), "Total")], "downstream") == {}


def test_a_walk_survives_cycles_and_stops_at_removed_assets(catalog):
    loop = models.UpstreamLineageClass([models.UpstreamClass(urn(JOINED), "COPY")])
    catalog.emit([upsert(urn(RAW), loop), upsert(urn(REVENUE), models.StatusClass(removed=True))])

    assert list(Graph(catalog).levels([urn(RAW)], "downstream")) == [[urn(STAGED)], [urn(JOINED)]]


def test_a_batch_may_hold_more_urns_than_sqlite_has_parameters(catalog):
    many = [urn(RAW), *(f"urn:li:tag:{n}" for n in range(40_000))]

    assert list(catalog.read(many, models.StatusClass)) == [urn(RAW)]
    assert [edge.source for edge in catalog.edges(many, ["DownstreamOf"], "incoming")] == [urn(STAGED)]


def test_a_project_is_published_with_its_descriptions_and_columns(catalog):
    properties = aspect(catalog, urn(RAW), models.DatasetPropertiesClass)
    (field,) = aspect(catalog, urn(RAW), models.SchemaMetadataClass).fields

    assert (properties.description, properties.customProperties["dbt_unique_id"]) == ("Sales", RAW)
    assert (field.fieldPath, field.description) == ("Total", "In cents")
    assert isinstance(field.type.type, models.NumberTypeClass)
    assert [entry.tag for entry in field.globalTags.tags] == ["urn:li:tag:dbt:money"]
    assert [entry.urn for entry in field.glossaryTerms.terms] == ["urn:li:glossaryTerm:Gross sales"]


def test_only_what_changed_is_published_again(catalog):
    written = record_writes(catalog)
    publish_project(catalog, shop(edited(STAGED, sql="select 2")))
    assert written == []

    publish_project(catalog, shop(edited(STAGED, description="New")))
    assert {proposal.entityUrn for proposal in written} == {urn(STAGED), urns.project_urn(SHOP, "PROD")}


def test_stale_assets_and_edges_go_and_can_come_back(catalog):
    publish_project(catalog, shop(edited(REVENUE, parents=(STAGED,)), without=[JOINED, REPORT]))

    assert list(Graph(catalog).levels([urn(RAW)], "downstream")) == [[urn(STAGED)], [urn(REVENUE)]]
    assert catalog.edges([urn(CUSTOMERS), urn(REVENUE)], ["DownstreamOf"], "incoming") == []
    assert aspect(catalog, urn(REPORT), models.StatusClass).removed

    publish_project(catalog, SHOP)
    assert list(Graph(catalog).levels([urn(CUSTOMERS)], "downstream"))[-1] == [urn(REPORT)]


def test_publishing_replaces_its_own_marks_and_keeps_other_peoples(catalog):
    person = DatasetPatchBuilder(urn(REVENUE)).add_tag(models.TagAssociationClass("urn:li:tag:gold"))
    catalog.emit(person.add_owner(models.OwnerClass("urn:li:corpuser:audit", "DATAOWNER")).build())
    publish_project(catalog, shop(edited(REVENUE, tags=("hourly",), owners=(), meta={"term": "Net, Tax"})))

    owners = aspect(catalog, urn(REVENUE), models.OwnershipClass).owners
    terms = aspect(catalog, urn(REVENUE), models.GlossaryTermsClass).terms
    assert tags(catalog, REVENUE) == ["dbt:hourly", "gold"]
    assert [entry.owner for entry in owners] == ["urn:li:corpuser:audit"]
    assert [urns.name_of(entry.urn) for entry in terms] == ["Net", "Tax"]


def test_the_slow_imports_stay_off_the_incident_path():
    script = """
import sys
from rootcase.connectors.datahub.embedded import catalog
from rootcase.connectors.datahub.incidents import assertions, writeback
from rootcase.connectors.datahub.publishing import project
from rootcase.warehouse.assertions import suites
print([name for name in ("great_expectations", "datahub.emitter.mcp", "requests") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
