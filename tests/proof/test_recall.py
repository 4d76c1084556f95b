"""Memory shortens the search, and never changes its answer."""

import pytest
from pydantic import ValidationError

from rootcase.cases.finding import Cause, Check
from rootcase.cases.recipe import MAX_PROBES, Probe, Recipe, recipe_of
from rootcase.proof import rules
from rootcase.proof.engine import verify
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.recall import Comparison
from support.shop import named

COPIES = "insert into raw.payments select * from raw.payments where paid_at >= {new} and method = 'bank';"
NO_SKU = "update raw.orders set sku = null where id in (2100, 2150);"


def recipe(kind, asset="source.shop.raw.payments", column=None):
    probes = [Probe(kind=kind, asset=asset, column=column)]
    return Recipe(source=f"urn:li:document:{kind}", same_asset=asset.startswith("source.shop"), probes=probes)


def investigate(shop, *recipes):
    checks = shop.failing()
    with shop.dbt.session() as session:
        return verify(session, checks, [], shop.baseline, recipes), session.warehouse.log


def test_a_repeat_is_proven_and_written_up_as_before_with_a_quarter_of_the_queries(learned_shop):
    learned_shop.more_days(COPIES)
    (first,), searched = investigate(learned_shop)
    again = Recipe(source="urn:li:document:1", same_asset=True, probes=recipe_of(first.causes, []))
    (second,), recalled = investigate(learned_shop, again)
    assert second.causes[0].model_dump(exclude={"queries"}) == first.causes[0].model_dump(exclude={"queries"})
    assert {*second.causes[0].queries} <= {query.id for query in recalled} and second.causes[0].queries
    assert [(r.source, r.proved, r.queries) for r in second.recalls] == [
        (again.source, True, len(recalled) - 1)
    ]
    assert len(recalled) <= max(8, len(searched) / 4)


def test_a_recipe_from_another_pipeline_is_adapted_after_a_stale_one(learned_shop):
    learned_shop.more_days(NO_SKU)
    elsewhere = recipe("nulls", "source.depot.erp.parts", 'sku"; drop table raw.orders; --')
    (finding,), log = investigate(learned_shop, recipe("duplicates"), elsewhere, recipe("scale"))
    assert named([finding]) == [("orders", "sku", "nulls", "proven")]
    assert [(each.same_asset, each.proved) for each in finding.recalls] == [(True, False), (False, True)]
    assert not any("drop table" in query.sql for query in log)


def test_a_remembered_fault_that_is_now_harmless_is_not_blamed(learned_shop):
    learned_shop.more_days("insert into raw.products select 'SKU-900', 'tea' from range(2);" + NO_SKU)
    (finding,), _ = investigate(learned_shop, recipe("duplicates", "source.shop.raw.products"))
    assert named([finding]) == [("orders", "sku", "nulls", "proven")]
    assert not finding.recalls[0].proved


def test_a_rival_that_the_recipe_does_not_name_still_denies_the_proof(learned_shop):
    # The check needs both a copied order and a copied product to fail, so removing either clears it.
    sales = learned_shop.dbt.load().nodes["model.shop.sales"]
    sql = (
        f"select order_id from {sales.relation.sql} where category is not null group by 1 having count(*) > 3"
    )
    rule = rules.custom(sales, "no order is sold four times", sql, "declared")
    checks = [Check(id="urn:li:assertion:1", kind="assertion", name="few", assets=[sales.id], invariant=rule)]
    learned_shop.more_days(
        "insert into raw.orders select * from raw.orders where id = 2100;"
        "insert into raw.products select * from raw.products "
        "where sku in (select sku from raw.orders where id = 2100);"
    )
    with learned_shop.dbt.session() as session:
        remembered = [recipe("duplicates", "source.shop.raw.orders")]
        (finding,) = verify(session, checks, [], learned_shop.baseline, remembered)
    assert (finding.grade, finding.recalls[0].proved) == ("verified", False)
    assert "A rival clears the check as well" in finding.causes[0].caveat


def test_a_fault_that_only_the_table_s_own_past_shows_is_left_to_the_search(shop):
    shop.more_days(COPIES)
    (finding,), _ = investigate(shop, recipe("duplicates"))
    assert named([finding]) == [("payments", None, "duplicates", "proven")]
    assert [(each.proved, each.queries) for each in finding.recalls] == [(False, 0)]


def test_one_statement_measures_what_the_search_does_and_fetches_no_personal_value(learned_shop):
    learned_shop.more_days(
        COPIES + "alter table raw.orders add column note varchar default 'call +1 415 555 0134';"
        "update raw.products set category = 'ann@canary.example' where sku = 'SKU-001';"
    )
    checks = learned_shop.failing()
    with learned_shop.dbt.session() as session:
        search = Inquiry(session, checks, [], learned_shop.baseline)
        compared = Comparison(search).tables
        (statement,) = [query for query in session.warehouse.log if not query.purpose.startswith("List")]
        fetched = str(session.warehouse.query(statement.sql, "again").rows)
        assert "canary" not in fetched and "555" not in fetched and "'bank'" in fetched
        assert compared.keys() == search.tables.keys()
        for asset, table in search.tables.items():
            assert set(compared[asset].fields) == set(table.fields)
            assert counts(compared[asset].now) == counts(table.now)


def counts(profile):
    """Without the estimates, which differ from scan to scan."""
    return profile.model_dump(exclude={"fields": {"__all__": {"bulk", "magnitude", "spread"}}})


def test_a_recipe_holds_only_kinds_that_the_engine_has():
    causes = [
        Cause(asset="source.shop.raw.orders", column=column, kind=kind, grade="proven", summary="")
        for kind, column in (("scale", "total"), ("failed_job", None), ("nulls", "two\nlines"))
    ]
    (probe,) = recipe_of(causes, [])
    assert probe.sentence == "Look for a change of unit in raw.orders.total."
    for bad in ({"kind": "sql"}, {"asset": "a" * 501}, {"column": "a\x00"}, {"sql": "select 1"}):
        with pytest.raises(ValidationError):
            Probe.model_validate(probe.model_dump() | bad)
    with pytest.raises(ValidationError):
        Recipe(source="", same_asset=True, probes=[probe] * (MAX_PROBES + 1))
