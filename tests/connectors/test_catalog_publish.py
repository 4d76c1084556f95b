import pytest
from datahub.emitter.mce_builder import datahub_guid
from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import upsert
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.incidents.writeback import file_incident
from rootcase.connectors.datahub.publishing.assets import describe_project
from rootcase.connectors.datahub.publishing.project import publish_project
from rootcase.connectors.datahub.publishing.schemas import read_columns
from rootcase.connectors.datahub.urns import urn_for_test
from rootcase.warehouse.dbt.nodes import Relation
from rootcase.warehouse.lineage.tracer import Lineage
from support.catalog import (
    RAW,
    REPORT,
    REVENUE,
    STAGED,
    TEST,
    aspect,
    case_on,
    edited,
    record_writes,
    shop,
    urn,
)
from support.catalogs import KINDS, opened

TYPES = {"orders": {"Id": "BIGINT", "Total": "DECIMAL(9,2)", "paid": "BOOLEAN"}, "staged": {"net": "DOUBLE"}}
PERSON = models.AuditStampClass(1, "urn:li:corpuser:on-call")


def project(*changes, without=(), **staged):
    raw = edited(RAW, relation=Relation("Shop", "main", "orders", '"Shop"."main"."orders"'))
    sql = 'select total / 2 as net from "Shop"."main"."orders" where paid'
    return shop(raw, edited(STAGED, sql=sql, **staged), *changes, without=without)


def publish(catalog, published):
    def types(relation):
        return TYPES.get(relation.name)

    assets = describe_project(published, "PROD").values()
    return publish_project(
        catalog, published, read_columns(published, assets, types, Lineage(published, types).of)
    )


def sources(catalog):
    return set(Graph(catalog).walk_columns([(urn(STAGED), "net")], "upstream"))


@pytest.fixture(params=KINDS)
def catalog(request, tmp_path):
    with opened(request.param, tmp_path) as (found, _):
        yield found


def test_a_project_is_published_in_full_and_only_once(catalog):
    published = project(meta={"domain": "Sales"})
    done = publish(catalog, published)
    written = record_writes(catalog)
    publish(catalog, published)
    publish_project(catalog, published)

    assert (written, done.tests) == ([], 1)
    fields = aspect(catalog, urn(RAW), models.SchemaMetadataClass).fields
    assert {field.fieldPath: field.nativeDataType for field in fields} == TYPES["orders"]
    assert fields[1].description == "In cents"
    assert sources(catalog) == {(urn(RAW), "total"), (urn(RAW), "paid")}
    assert aspect(catalog, urn(STAGED), models.DomainsClass).domains == ["urn:li:domain:Sales"]
    test = aspect(catalog, urn_for_test(TEST, "PROD"), models.AssertionInfoClass)
    assert (test.customProperties["dbt_unique_id"], test.customAssertion.entity) == (TEST, urn(REVENUE))
    assert urn_for_test(TEST, "PROD").endswith(datahub_guid({"platform": "dbt", "name": TEST}))


def test_two_environments_on_one_server_keep_their_own_assertions(catalog):
    def publish_in(env):
        catalog.env = env
        assets = describe_project(project(), env).values()
        columns = read_columns(project(), assets, lambda _: None, Lineage(project(), lambda _: None).of)
        publish_project(catalog, project(), columns)

    for env in ("DEV", "PROD", "DEV"):
        publish_in(env)
    for env in ("DEV", "PROD"):
        test = urn_for_test(TEST, env)
        assert aspect(catalog, test, models.AssertionInfoClass).customAssertion.entity.endswith(f",{env})")
        assert not aspect(catalog, test, models.StatusClass).removed


def test_what_the_project_drops_is_taken_back(catalog):
    publish(catalog, project())
    publish_project(catalog, project(source_code="select 1"))
    assert sources(catalog) == set()

    publish(catalog, project(without=[TEST]))
    assert sources(catalog)
    assert aspect(catalog, urn_for_test(TEST, "PROD"), models.StatusClass).removed


def test_what_people_added_survives(catalog):
    publish(catalog, project(meta={"domain": "Sales"}))
    sheet, chart = "urn:li:dataset:(urn:li:dataPlatform:file,rates,PROD)", "urn:li:chart:(looker,1)"
    lineage = aspect(catalog, urn(STAGED), models.UpstreamLineageClass)
    lineage.upstreams.append(models.UpstreamClass(sheet, "TRANSFORMED", auditStamp=PERSON))
    described = aspect(catalog, urn(STAGED), models.DatasetPropertiesClass)
    described.customProperties["tier"] = "gold"
    dashboard = aspect(catalog, urn(REPORT), models.DashboardInfoClass)
    dashboard.chartEdges = [models.EdgeClass(destinationUrn=chart)]
    domain = models.DomainsClass(["urn:li:domain:finance"])
    catalog.emit(
        [*(upsert(urn(STAGED), a) for a in (lineage, described, domain)), upsert(urn(REPORT), dashboard)]
    )

    publish(catalog, project(edited(REPORT, description="New"), meta={"domain": "Retail"}))

    assert set(Graph(catalog).walk([urn(STAGED)], "upstream")) == {sheet, urn(RAW)}
    assert aspect(catalog, urn(STAGED), models.DatasetPropertiesClass).customProperties["tier"] == "gold"
    assert aspect(catalog, urn(STAGED), models.DomainsClass) == domain
    after = aspect(catalog, urn(REPORT), models.DashboardInfoClass)
    assert (after.description, after.chartEdges) == ("New", dashboard.chartEdges)


@pytest.mark.parametrize("name", ["shop.main.revenue", "eu.Shop.main.REVENUE"])
def test_the_teams_own_ingestion_is_found_and_left_alone(catalog, name):
    theirs, assertion = f"urn:li:dataset:({urns.DBT_PLATFORM},{name},PROD)", "urn:li:assertion:theirs"
    on = models.CustomAssertionInfoClass("dbt", theirs)
    catalog.emit(
        [
            upsert(theirs, models.DatasetPropertiesClass({"dbt_unique_id": REVENUE})),
            upsert(
                assertion, models.AssertionInfoClass("CUSTOM", {"dbt_unique_id": TEST}, customAssertion=on)
            ),
        ]
    )
    written = record_writes(catalog)
    done = publish(catalog, project())

    assert (done.left_alone, done.tests) == (1, 0)
    assert not {theirs, urn(REVENUE)} & {proposal.entityUrn for proposal in written}
    assert list(Graph(catalog).walk([urn(REPORT)], "upstream")) == [theirs]
    incident = file_incident(catalog, project(), case_on(REVENUE), None)
    assert aspect(catalog, incident, models.IncidentInfoClass).entities == [theirs]
