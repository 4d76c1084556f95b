"""What only some warehouses have: earlier versions of a table, and tables that require a partition filter."""

import pytest

from rootcase.cases.store import Store
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.engine import verify
from support.shop import named

pytestmark = pytest.mark.long
IN_PLACE = {
    "deleted": (
        ["DELETE FROM raw.payments WHERE id BETWEEN 5400 AND 5429"],
        ("payments", None, "missing_rows", "proven"),
    ),
    "deleted parents": (
        ["DELETE FROM raw.customers WHERE id IN (20, 21, 77)"],
        ("customers", None, "missing_rows", "proven"),
    ),
    "altered": (
        ["UPDATE raw.payments SET cents = 1000 + id * 37 % 5000 WHERE id BETWEEN 5400 AND 5429"],
        ("payments", "cents", "wrong_values", "proven"),
    ),
    "blanked": (
        ["UPDATE raw.orders SET customer_id = NULL WHERE id % 97 = 0"],
        ("orders", "customer_id", "nulls", "proven"),
    ),
    "moved on to a new status": (
        ["UPDATE raw.orders SET status = 'lost' WHERE id % 97 = 0"],
        ("orders", "status", "wrong_values", "verified"),
    ),
    "back under other keys": (["UPDATE raw.customers SET id = id + 9000 WHERE id IN (20, 21, 77)"], None),
}


@pytest.fixture
def lakehouse(site):
    return site if hasattr(site.engine, "TIME_TRAVEL") else pytest.skip(f"{site.name} keeps no versions")


@pytest.mark.parametrize("name", IN_PLACE)
def test_with_no_baseline_the_earlier_version_is_the_witness(lakehouse, name, tmp_path):
    statements, expected = IN_PLACE[name]
    lakehouse.in_place(*statements)
    with lakehouse.dbt.session() as session:
        findings = verify(session, lakehouse.failing(), [], Baseline(Store(tmp_path)))
    print(*(cause.summary for finding in findings for cause in finding.causes), findings[0].limits)
    if expected is None:
        assert "proven" not in {finding.grade for finding in findings}
        return
    assert named(findings) == [expected]
    ((cause,),) = (finding.causes for finding in findings)
    assert ("the warehouse still keeps" in cause.witness) == (cause.grade == "proven")
    assert "The latest write to it in the warehouse's log was at " in cause.history


def test_a_table_that_requires_a_partition_filter(lakehouse):
    lakehouse.sql(
        "DROP TABLE IF EXISTS raw.parted",
        "CREATE TABLE raw.parted WITH (partitioning = ARRAY['channel']) AS SELECT * FROM raw.orders",
    )
    (rows,) = lakehouse.sql("SELECT count(*) FROM raw.parted")[0]
    lakehouse.sign_in(session_properties={"iceberg.query_partition_filter_required": "true"})
    try:
        with pytest.raises(AssertionError, match="Filter required"):
            lakehouse.sql("SELECT count(*) FROM raw.parted")
        with lakehouse.dbt.session() as session:
            assert (
                session.warehouse.query('SELECT count(*) FROM "iceberg"."raw"."parted"', "all").value == rows
            )
    finally:
        lakehouse.sign_in()
