"""Memory shortens the search, and never changes its answer."""

from functools import partial

import pytest
from pydantic import ValidationError

from rootcase.cases.finding import Cause, Check
from rootcase.cases.recipe import MAX_PROBES, Probe, Recipe, recipe_of
from rootcase.proof import rules
from rootcase.proof.comparison import Comparison
from rootcase.proof.engine import verify
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.together import OneRow, questions_in
from rootcase.warehouse.connection import QueryError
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
    ids = {"queries": True, "replays": {"__all__": {"queries"}}}
    assert second.causes[0].model_dump(exclude=ids) == first.causes[0].model_dump(exclude=ids)
    (shared,) = (query for query in recalled if [query.id] == second.causes[0].replays[0].queries)
    assert learned_shop.dbt.sql(shared.sql) and "replayed with no repair" in shared.purpose
    assert {*second.causes[0].queries} <= {query.id for query in recalled} and second.causes[0].queries
    assert [(r.source, r.proved, r.queries) for r in second.recalls] == [
        (again.source, True, len(recalled) - 1)
    ]
    assert len(recalled) <= min(4, len(searched) / 4)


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


def test_two_recipes_each_prove_their_own_check(learned_shop):
    learned_shop.more_days(COPIES + NO_SKU)
    searched, _ = investigate(learned_shop)
    findings, _ = investigate(
        learned_shop, recipe("duplicates"), recipe("nulls", "source.shop.raw.orders", "sku")
    )
    assert named(findings) == named(searched) and len(findings) == 2
    assert [each.proved for each in findings[0].recalls] == [False, True]


def test_lost_rows_end_the_search_as_verified_and_the_case_says_what_was_skipped(learned_shop):
    learned_shop.more_days("delete from raw.products where sku = 'SKU-001';")
    (first,), searched = investigate(learned_shop)
    (second,), recalled = investigate(learned_shop, recipe("missing_rows", "source.shop.raw.products"))
    assert named([second]) == named([first]) == [("products", None, "missing_rows", "verified")]
    assert [(each.proved, each.verified) for each in second.recalls] == [(False, True)]
    assert "ended at a remembered cause" in second.limits[-1] and len(recalled) <= len(searched) / 4


def test_respelled_keys_are_not_taken_for_the_lost_rows_that_are_remembered(learned_shop):
    learned_shop.more_days("update raw.products set sku = 'SKU-0001' where sku = 'SKU-001';")
    searched, _ = investigate(learned_shop)
    findings, _ = investigate(learned_shop, recipe("missing_rows", "source.shop.raw.products"))
    assert named(findings) == named(searched) and findings[0].grade == "proven"
    assert not findings[0].recalls[0].verified


def test_a_question_that_fails_does_not_spoil_those_it_was_sent_with(shop):
    with shop.dbt.session() as session:
        inquiry = Inquiry(session, [], [], shop.baseline)

        def steps(*selects):
            return [partial(inquiry.ask, OneRow(sql), "a question") for sql in selects]

        good, mixed = steps("select 1 as n, 2 as m", "select 3 as n -- end"), steps("select 4", "select nope")
        before = len(session.warehouse.log)
        inquiry.ask_ahead(good)
        assert [step().one for step in good] == [(1, 2), (3,)]
        assert list(map(questions_in, session.warehouse.log[before:])) == [2]
        inquiry.ask_ahead(mixed, to_the_end=True)
        assert mixed[0]().value == 4
        with pytest.raises(QueryError, match="nope"):
            mixed[1]()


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
