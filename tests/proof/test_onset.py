"""The counts behind the chart of when and where a fault began."""

import json

from rootcase.proof.tables.onset import MAX_POINTS, _series
from rootcase.proof.tables.regions import DAY, HOUR


def onset_of(shop, fault):
    shop.more_days(fault)
    [finding], queries = shop.investigate()
    [cause] = finding.causes
    return cause, queries


def test_it_shows_the_day_and_the_segment_and_is_not_counted(learned_shop):
    cause, queries = onset_of(
        learned_shop,
        "update raw.payments set cents = cents * 100 where method = 'bank' and paid_at >= {new}",
    )
    onset = cause.onset
    assert (onset.axis, onset.unit, onset.began) == ("paid_at", "day", "2025-02-20")
    assert {point.rows for point in onset.points} == {40}
    assert [point.x for point in onset.points if point.faulty] == [f"2025-02-{day}" for day in range(20, 25)]
    assert sum(point.faulty for point in onset.points) == cause.rows
    assert onset.segment == "method"
    assert [(p.x, p.faulty) for p in onset.segments] == [("bank", cause.rows), ("card", 0)]
    assert onset.sql not in [query.sql for query in queries]


def test_a_pii_column_is_neither_axis_nor_segment(shop):
    manifest = shop.dbt.root / "target" / "manifest.json"
    built = json.loads(manifest.read_text())
    [payments] = [source for source in built["sources"].values() if source["name"] == "payments"]
    payments["columns"] = {name: {"name": name, "tags": ["pii"]} for name in ("method", "paid_at")}
    manifest.write_text(json.dumps(built))
    cause, _ = onset_of(
        shop,
        "insert into raw.payments select * from raw.payments where paid_at >= {new} and method = 'bank'",
    )
    assert cause.onset.points and cause.onset.axis != "paid_at"
    assert "bank" not in cause.onset.model_dump_json()


def test_missing_rows_show_as_volume_from_the_day_they_stopped(learned_shop):
    quiet = "channel = 'app' and placed_at >= {new} + interval 2 day"
    cause, _ = onset_of(
        learned_shop,
        f"delete from raw.payments where order_id in (select id from raw.orders where {quiet});"
        f"delete from raw.orders where {quiet}",
    )
    assert (cause.onset.measure, cause.onset.began) == ("rows", "2025-02-22")
    assert [point.x for point in cause.onset.points if point.rows < 40] == [
        f"2025-02-2{d}" for d in (2, 3, 4)
    ]


def test_a_long_fault_gets_a_coarser_unit_and_loses_no_row():
    counts = {day * DAY: (10, 1) for day in range(1000) if day != 500}
    unit, points, began = _series(counts, DAY, 0, timed=True)
    assert (unit, began) == ("month", "1970-01-01") and len(points) <= MAX_POINTS
    assert (sum(p.rows for p in points), sum(p.faulty for p in points)) == (9990, 999)


def test_empty_periods_are_kept_and_ids_are_bucketed():
    _, points, began = _series({0: (1, 0), 2 * HOUR: (2, 2)}, HOUR, 2 * HOUR, timed=True)
    assert [point.rows for point in points] == [1, 0, 2] and began == "1970-01-01T02:00"
    unit, points, began = _series({n: (1, int(n >= 690)) for n in range(700)}, 1, 690, timed=False)
    assert (unit, len(points), began, points[-1].faulty) == ("id", 70, "690", 10)
