"""Work that shares a statement gives the answers that it gives alone."""

import pytest

from rootcase.proof import profile, rules
from rootcase.proof.counting import count_violations
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import Repair
from rootcase.proof.replay import Replayer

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


def test_tests_that_are_replayed_together_have_their_own_outcomes(shop):
    shop.more_days(FAULTS)
    repairs = [Repair("without copies", {ORDERS: lambda rows: f"SELECT DISTINCT * FROM {rows}"})]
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
    source = f"(SELECT i % {rows} AS id, i % {rows} % 3 AS size FROM range({rows + extra}) AS r(i))"
    fields = [Field(name, "BIGINT", "BIGINT") for name in ("id", "size")]
    with shop.dbt.session() as session:
        found = profile.measure(session.warehouse.query, source, "large", fields)
        counted = any(query.purpose == "copies in large" for query in session.warehouse.log)
    assert (found.copies, found.own_ids, counted) == (copies, ["id"], copies > 0)
    assert found.fields["id"].distinct == rows
    assert found.fields["id"].bulk == pytest.approx((0.01 * rows, 0.99 * rows), abs=0.005 * rows)
