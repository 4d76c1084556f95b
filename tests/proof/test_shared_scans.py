"""Work that shares a statement gives the answers that it gives alone."""

import pytest

from rootcase.proof.change import Repair
from rootcase.proof.invariants import rules
from rootcase.proof.invariants.counting import count_violations
from rootcase.proof.replay.replayer import Replayer
from rootcase.proof.tables import profile
from rootcase.proof.tables.fields import MAX_BATCH, Field, discover
from rootcase.warehouse.sql.tree import tree, written

ORDERS, PAYMENTS = "source.shop.raw.orders", "source.shop.raw.payments"
FAULTS = """
insert into raw.orders select * from raw.orders where id in (2101, 2102);
update raw.orders set sku = null, status = 'lost' where id between 2110 and 2112;
delete from raw.orders where id = 2120;
"""


def test_invariants_are_counted_in_one_statement_for_each_table(shop):
    shop.more_days(FAULTS)
    with shop.dbt.session() as session:
        nodes, warehouse = session.project.nodes, session.warehouse
        orders, payments = nodes[ORDERS], nodes[PAYMENTS]
        declared = [
            rules.unique(orders, ["id"], "declared"),
            rules.unique(orders, ["id", "sku"], "declared"),
            rules.not_null(orders, "sku", "declared"),
            rules.accepted_values(orders, "status", ["shipped", "returned"], "declared"),
            rules.between(orders, "id", None, 2197, "declared"),
            rules.unique(payments, ["id"], "declared"),
            rules.references(payments, ["order_id"], orders, ["id"], "declared"),
        ]
        asked = len(warehouse.log)
        counted = count_violations(warehouse.query, nodes, declared)
        assert len(warehouse.log) == asked + 2
        assert [counted[rule.sql] for rule in declared] == [4, 4, 3, 3, 2, 0, 1]
        assert counted == {rule.sql: len(warehouse.query(rule.sql, "alone").rows) for rule in declared}

        gone = rules.not_null(orders, "no_such_column", "declared")
        left = count_violations(warehouse.query, nodes, [*declared, gone])
        assert list(left) == [rule.sql for rule in declared if rule.asset == PAYMENTS]


def test_rules_that_an_earlier_release_wrote_keep_their_ids_and_their_shortcuts(shop):
    shop.more_days(FAULTS)
    with shop.dbt.session() as session:
        nodes, warehouse = session.project.nodes, session.warehouse
        orders, payments = nodes[ORDERS], nodes[PAYMENTS]
        written_as = {
            f'SELECT * FROM {orders.relation.sql} WHERE "id" IS NOT NULL '
            'QUALIFY count(*) OVER (PARTITION BY "id") > 1': rules.unique(orders, ["id"], "learned"),
            f"SELECT * FROM {orders.relation.sql} WHERE \"status\" NOT IN ('shipped', 'returned')": (
                rules.accepted_values(orders, "status", ["shipped", "returned"], "learned")
            ),
            f'SELECT * FROM {payments.relation.sql} AS t WHERE t."order_id" IS NOT NULL AND NOT EXISTS '
            f'(SELECT 1 FROM {orders.relation.sql} AS o WHERE o."id" = t."order_id")': (
                rules.references(payments, ["order_id"], orders, ["id"], "learned")
            ),
        }
        stored = [rule.model_copy(update={"sql": sql}) for sql, rule in written_as.items()]
        assert list(count_violations(warehouse.query, nodes, stored).values()) == [4, 3, 1]
        assert not any("AS broken" in query.sql for query in warehouse.log)
    assert [rule.id for rule in stored] == [rule.id for rule in written_as.values()]


def test_tests_that_are_replayed_together_have_their_own_outcomes(shop):
    shop.more_days(FAULTS)
    repairs = [Repair("without copies", {ORDERS: lambda rows: tree("SELECT DISTINCT * FROM {} AS t", rows)})]
    with shop.dbt.session() as session:
        together, alone = (Replayer(session, session.warehouse.query) for _ in range(2))
        tests = [alone.node_subject(node.id) for node in session.project.nodes.values() if node.test]

        def outcomes(replayer):
            found = [replayer.run(test, repairs, control=c) for c in (False, True) for test in tests]
            return [(each.passes, each.rows) for each in found]

        asked = len(session.warehouse.log)
        together.run_ahead(tests, repairs)
        shared = outcomes(together)
        assert len(session.warehouse.log) == asked + 2
        assert shared == outcomes(alone)
        assert shared[: len(tests)] != shared[len(tests) :]


@pytest.mark.parametrize(("extra", "copies"), [(0, 0), (7, 7)])
def test_copies_in_a_large_table_are_counted_unless_a_key_rules_them_out(shop, extra, copies):
    rows = 2 * profile.MANY_ROWS
    source = written(f"SELECT i % {rows} AS id, i % {rows} % 3 AS size FROM range({rows + extra}) AS r(i)")
    fields = [Field(name, "BIGINT", "BIGINT") for name in ("id", "size")]
    with shop.dbt.session() as session:
        found = profile.measure(session.warehouse.query, source, "large", fields)
        counted = any(query.purpose == "copies in large" for query in session.warehouse.log)
    assert (found.copies, found.own_ids, counted) == (copies, ["id"], copies > 0)
    assert found.fields["id"].distinct == rows
    assert found.fields["id"].bulk == pytest.approx((0.01 * rows, 0.99 * rows), abs=0.005 * rows)


MIXED = """SELECT i AS id, i % 7 AS size, CASE WHEN i % 5 > 0 THEN 'Kind-' || i % 3 END AS kind,
    i % 2 = 0 AS even, (i - 20) / 4 AS price, NULL::VARCHAR AS unused,
    TIMESTAMP '2024-01-01' + to_minutes(i * 37) AS sold_at,
    CASE i WHEN 400 THEN '{"rare": 1.5}' WHEN 401 THEN 'broken' ELSE '{"n": ' || i % 4 || '}' END AS extras
FROM range(500) AS r(i)"""


def measured(session, select):
    ask, source = session.warehouse.query, written(select)
    shape = ask(f"FROM ({select}) LIMIT 0", "columns")
    fields = discover(ask, source, dict(zip(shape.columns, shape.types, strict=True)), lambda _: False)
    return profile.measure(ask, source, "t", fields)


def test_the_scans_for_a_large_table_give_the_same_profile(shop, monkeypatch):
    estimates = {"fields": {"__all__": {"bulk", "quantiles"}}}
    with shop.dbt.session() as session:
        small = measured(session, MIXED)
        monkeypatch.setattr(profile, "MANY_ROWS", 100)
        large = measured(session, MIXED)
        assert any("RANDOM()" in query.sql for query in session.warehouse.log)
    assert large.model_dump(exclude=estimates) == small.model_dump(exclude=estimates)
    assert large.fields["kind"].values == {"Kind-0": 133, "Kind-1": 134, "Kind-2": 133}
    assert [key for key in large.fields if "." in key] == ["extras.n", "extras.rare"]


def test_a_wide_table_is_measured_in_batches(shop):
    sizes = range(1, 2 * MAX_BATCH + 2)
    cells = ", ".join(f"'v' || i % {size} AS c{size}" for size in sizes)
    with shop.dbt.session() as session:
        found = measured(session, f"SELECT {cells} FROM (SELECT i % 100 AS i FROM range(103) AS r(i))")
        assert sum(query.purpose == "statistics of t" for query in session.warehouse.log) == 3
    assert (found.rows, found.copies) == (103, 3)
    assert [found.fields[f"c{size}"].distinct for size in sizes] == list(sizes)
