import pytest

from rootcase.connectors.datahub.context.gather import fetch_context
from rootcase.connectors.datahub.incidents.writeback import file_incident
from support.catalog import (
    CUSTOMERS,
    JOINED,
    RAW,
    REPORT,
    REVENUE,
    SHOP,
    STAGED,
    TEST,
    case_on,
    edited,
    node,
    published,
    shop,
)


@pytest.fixture
def context_of(tmp_path):
    return lambda case, project=SHOP: fetch_context(published(tmp_path, project), project, case)


def hops(assets):
    return {asset.id: asset.hops for asset in assets}


@pytest.mark.parametrize(
    ("causes", "origins", "radius"),
    [
        ([RAW], [RAW], {STAGED: 1, JOINED: 2, REVENUE: 3, REPORT: 4}),
        ([RAW, JOINED], [RAW, JOINED], {STAGED: 1, REVENUE: 1, REPORT: 2}),
        ([], [REVENUE], {REPORT: 1}),
        ([TEST], [REVENUE], {REPORT: 1}),
        (["macro.shop.cents"], [STAGED], {JOINED: 1, REVENUE: 2, REPORT: 3}),
        (["macro.shop.matches"], [REVENUE], {REPORT: 1}),
    ],
)
def test_origins_and_blast_radius(context_of, causes, origins, radius):
    context = context_of(case_on(*causes))

    assert [origin.id for origin in context.origins] == origins
    assert hops(context.blast_radius) == radius
    assert context.degraded is None


def test_assets_come_with_their_owners_tags_and_terms(tmp_path):
    catalog, case = published(tmp_path), case_on(RAW, column="TOTAL")
    file_incident(catalog, SHOP, case, None)
    context = fetch_context(catalog, SHOP, case)

    assets = [*context.origins, *context.blast_radius[-2:]]
    assert [(a.name, a.type, a.owners, a.tags, a.terms) for a in assets] == [
        ("raw.orders", "source", ["Point of sale (EU)"], ["money", "raw"], ["Gross sales"]),
        ("revenue", "model", ["finance"], ["daily"], ["Revenue"]),
        ("report", "exposure", ["board"], [], []),
    ]


def test_the_owner_is_the_origins_then_the_nearest_upstream_then_the_checked_assets(context_of):
    assert context_of(case_on(REVENUE)).owners == ["finance"]
    assert context_of(case_on(JOINED)).owners == ["Point of sale (EU)"]
    assert context_of(case_on(JOINED), shop(edited(CUSTOMERS, owners=("crm",)))).owners == ["crm"]
    assert context_of(case_on(CUSTOMERS)).owners == ["finance"]


def test_a_source_over_a_seeds_table_carries_the_seeds_blast_radius(context_of):
    alias = node("source.shop.raw.people", table="CUSTOMERS")
    project = shop(alias, node("model.shop.mailing", alias.id))

    for origin in (CUSTOMERS, alias.id):
        context = context_of(case_on(origin), project)
        assert hops(context.origins) == {origin: 0}
        assert hops(context.blast_radius) == {"model.shop.mailing": 1, JOINED: 1, REVENUE: 2, REPORT: 3}


def test_an_origin_that_left_the_project_degrades_the_context(context_of):
    context = context_of(case_on("model.shop.deleted"))

    assert hops(context.origins) == {REVENUE: 0}
    assert context.degraded == "The catalog does not know model.shop.deleted."
