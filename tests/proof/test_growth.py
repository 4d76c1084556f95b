"""Reading only the rows that came since the baseline gives what reading them all does."""

from dataclasses import replace

import pytest

from rootcase.cases.store import Store
from rootcase.proof.baseline.recorder import record_baseline
from rootcase.proof.baseline.survey import Survey
from rootcase.proof.tables import fingerprints, profile, table
from rootcase.proof.tables.disclosure import fields_of
from rootcase.warehouse.dbt.results import load_run

ORDERS, PAYMENTS = "source.shop.raw.orders", "source.shop.raw.payments"
FAULTS = [
    "insert into raw.orders from raw.orders where placed_at >= {new} and channel = 'app'",
    "insert into raw.orders select * replace ('2025-03-01' as placed_at) from raw.orders where id < 9",
    "insert into raw.payments select * replace (id + 9000 as id) from raw.payments where paid_at >= {new}",
    "update raw.payments set cents = cents * 100 where paid_at >= {new} and method = 'bank'",
    "update raw.payments set paid_at = paid_at + interval 5 hour where paid_at >= {new}",
    "update raw.payments set payload = '{}' where paid_at >= {new} and id % 3 = 0",
    "update raw.orders set sku = lower(sku) where placed_at >= {new} and channel = 'web'",
    "delete from raw.payments where paid_at >= {new} and method = 'bank'",
    "delete from raw.payments where id between 5100 and 5130",
    "update raw.orders set total = total + 1 where id = 77",
]


def take_for_large(monkeypatch):
    monkeypatch.setattr(table, "LARGE", 1000)


def told(findings):
    parts = {"asset", "column", "kind", "grade", "summary", "rows", "where", "history", "invariants"}
    return [
        (cause.model_dump(include=parts), cause.onset and (cause.onset.points, cause.onset.segments))
        for finding in findings
        for cause in finding.causes
    ] + [finding.slices for finding in findings]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_large_table_gets_the_same_finding(learned_shop, monkeypatch, fault):
    learned_shop.more_days(fault)
    whole, _ = learned_shop.investigate()
    take_for_large(monkeypatch)
    narrow, queries = learned_shop.investigate()
    assert whole[0].causes
    assert told(narrow) == told(whole)
    assert any(query.purpose.startswith("statistics of the new rows") for query in queries)
    assert not [query.error for query in queries if query.error]


@pytest.mark.parametrize(
    ("change", "new_rows"),
    [
        ("", 200),
        ("update raw.orders set coupon = 'X' where id = 3", None),
        ("delete from raw.orders where id = 3", None),
        ("insert into raw.orders from raw.orders where id = 3", None),
        ("insert into raw.orders (id) values (null)", None),
        ("alter table raw.orders add note text", None),
        ("insert into raw.orders select * replace (9999 as id) from raw.orders where id = 3", 201),
    ],
)
def test_a_table_has_only_grown_if_no_older_row_was_touched(learned_shop, change, new_rows):
    learned_shop.more_days(change)
    with learned_shop.dbt.session() as session:
        growth = Survey(session, learned_shop.baseline, [ORDERS]).tables[ORDERS].growth
    assert (growth and growth.rows) == new_rows


def test_a_renewed_baseline_describes_the_whole_table(learned_shop, monkeypatch):
    shop = learned_shop
    shop.more_days("update raw.orders set status = 'lost', coupon = null where id = 2100")
    take_for_large(monkeypatch)
    with shop.dbt.session() as session:
        recorded = record_baseline(session, load_run(session.project), shop.baseline)
        assert "statistics of raw.orders" not in {query.purpose for query in session.warehouse.log}
    assert recorded.dropped == ["raw.orders.status is one of 'returned', 'shipped'"]
    with shop.dbt.session() as session:
        for each in Survey(session, shop.baseline, [ORDERS, PAYMENTS]).tables.values():
            whole = profile.measure(each.ask, each.source, each.label, each.fields)
            estimates = {
                "fields": {
                    key: {"distinct"} for key in ("total", "payload", "payload.fee", "placed_at", "paid_at")
                }
            }
            assert each.then.model_dump(exclude=estimates) == whole.model_dump(exclude=estimates)
            assert each.growth.rows == 0
            for cut in each.healthy.partitions:
                unsealed = replace(
                    each, healthy=each.healthy.model_copy(update={"seal": None, "partitions": [cut]})
                )
                prints = fingerprints.Fingerprints.of(unsealed)
                assert prints.rows(prints.kept) == whole.rows
                assert not any(map(prints.altered, each.fields))


@pytest.mark.parametrize(
    ("payload", "keys", "withheld"),
    [
        ('{"fee": 1.5}', ["fee"], False),
        ('{"fee": 1.5, "tax": 2}', ["fee", "tax"], False),
        ('{"fee": 1.5, "ann@canary.example": 2}', ["fee"], True),
        ('{"fee": 1.5, "items": [1]}', ["fee"], True),
    ],
)
def test_the_keys_of_new_documents_are_still_judged(learned_shop, payload, keys, withheld):
    learned_shop.more_days(f"update raw.payments set payload = '{payload}' where id = 7100")
    with learned_shop.dbt.session() as opened:
        session = replace(opened, store=Store(learned_shop.dbt.root / ".rootcase"))
        fields = [f for f in fields_of(session, session.project.nodes[PAYMENTS]) if f.column == "payload"]
        assert any(query.purpose.endswith("only gained rows") for query in session.warehouse.log)
    assert ([f.path[0] for f in fields if f.path], fields[0].private) == (keys, withheld)
