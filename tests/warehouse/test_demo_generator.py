import duckdb
import pytest

from rootcase.errors import UserError
from rootcase.warehouse.demo.generator import load, load_next, raw_tables


def contents(path):
    with duckdb.connect(path, read_only=True) as db:
        return {table: db.execute(f"from {table} order by all").fetchall() for table in raw_tables(db)}


def value(path, sql):
    with duckdb.connect(path, read_only=True) as db:
        return db.execute(sql).fetchall()[0][0]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    path = tmp_path_factory.mktemp("generator") / "history.duckdb"
    assert 50_000 < load(path) < 100_000
    return path


def test_a_day_holds_the_same_rows_however_it_is_loaded(history, tmp_path):
    path = tmp_path / "pieces.duckdb"
    load(path, range(10))
    assert load_next(path, 4) == range(10, 14)
    load(path, range(14, 63))
    assert contents(path) == contents(history)


def test_the_seed_changes_the_rows_and_the_scale_multiplies_them(tmp_path):
    plain, seeded, scaled = (tmp_path / f"{name}.duckdb" for name in ("plain", "seeded", "scaled"))
    rows = load(plain, range(3))
    load(seeded, range(3), seed=8)
    assert contents(plain)["pos.tips"] != contents(seeded)["pos.tips"]
    assert 7 * rows < load(scaled, range(3), scale=10) < 13 * rows


@pytest.mark.parametrize(
    "claim",
    [
        "select count(*) > count(distinct check_id) from pos.checks",
        "select bool_or(status = 'voided') from pos.checks",
        "select count(*) filter (dayname(business_date) = 'Saturday') "
        "> 1.5 * count(*) filter (dayname(business_date) = 'Monday') from pos.checks",
        "select count(*) filter (hour(opened_at) = 18) > 3 * count(*) filter (hour(opened_at) = 16) "
        "from pos.checks",
        "select avg(amount) > 1.1 * median(amount) from pos.payments",
        "select bool_or(hired_on > '2025-01-06') and bool_or(email is null) from hr.employees",
        "select bool_or(valid_to is not null) from hr.wage_rates",
        "select count(*) = 1 from pos.menu_items anti join pos.check_items using (menu_item_id)",
    ],
)
def test_the_data_has_rhythm_and_harmless_oddities(history, claim):
    assert value(history, claim) is True


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"days": range(1, 3)}, "continues from day 2"),
        ({"days": range(3, 4)}, "continues from day 2"),
        ({"days": range(2, 3), "scale": 2}, "at scale 1"),
        ({"days": range(2, 3), "seed": 1}, "with seed 7"),
        ({"days": range(2, 2)}, "consecutive days"),
        ({"days": range(2, 3), "scale": 0}, "scale from 1"),
    ],
)
def test_a_load_that_does_not_continue_the_last_is_refused(tmp_path, arguments, message):
    path = tmp_path / "raw.duckdb"
    load(path, range(2))
    before = contents(path)
    with pytest.raises(UserError, match=message):
        load(path, **arguments)
    assert contents(path) == before
