"""A case is closed, or kept quiet, only by what is true of its own warehouse and its own rows."""

import json

import duckdb
import pytest

from rootcase.activities.intake.opening import NOT_REAL
from rootcase.activities.learning import record
from rootcase.cases.models.case import DbtOptions, Verdict
from rootcase.errors import UserError
from rootcase.proof.baseline.records import Baseline
from support.orders import BLANK, LOAD, SOURCE, origins
from support.temporal import retest

pytestmark = pytest.mark.anyio
FEBRUARY = "{'start': '2026-02-05', 'end': '2026-02-06'}"


@pytest.fixture
def responder(responder_on_orders):
    return responder_on_orders


def learn(responder):
    return record(responder.settings, responder.store, DbtOptions())


async def filed(responder, orders):
    orders.sql(BLANK.format(100, 109))
    orders.dbt("build", expect=1)
    (case,) = await responder.investigate()
    return case


def reload(orders, fault=""):
    retest(orders, f"{LOAD} {fault} create or replace table orders as from raw.orders")


def as_dbt_v2_writes_it(orders):
    path = orders.root / "target" / "run_results.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"args": {"which": "build"}}))


async def test_a_green_development_target_leaves_productions_case_and_baseline(responder, orders):
    learn(responder)
    case = await filed(responder, orders)
    await responder.give_verdict(case.id, Verdict(decision="acknowledge", by="a"))
    with duckdb.connect(orders.root / "dev.duckdb") as dev:
        dev.execute(f"{LOAD} delete from raw.orders where id >= 600")
    orders.dbt("build", "--target", "dev", expect=0)
    as_dbt_v2_writes_it(orders)

    assert await responder.investigate() == []
    assert (await responder.validate())[0] == []
    learn(responder)
    assert responder.store.get(case.id).status == "acknowledged"
    rows = [Baseline(responder.store, f"{f}.duckdb/main").get(SOURCE).profile.rows for f in ("shop", "dev")]
    assert (case.warehouse, rows) == ("shop.duckdb/main", [1000, 600])

    orders.sql(LOAD)
    orders.dbt("build", expect=0)
    await responder.investigate()
    assert responder.store.get(case.id).status == "resolved"


@pytest.mark.parametrize("flags", [["--empty"], ["--sample", FEBRUARY]], ids=["empty", "sample"])
async def test_a_partial_build_and_tests_on_its_tables_resolve_and_teach_nothing(responder, orders, flags):
    case = await filed(responder, orders)
    orders.dbt("build", *flags, expect=0)
    await responder.investigate()
    assert responder.store.get(case.id).status == "awaiting_verdict"
    assert learn(responder).assets == []

    orders.dbt("test", expect=0)
    await responder.investigate()
    case = responder.store.get(case.id)
    assert (case.status, case.timeline[-1].text) == ("awaiting_verdict", NOT_REAL)


async def test_a_dismissal_covers_its_own_rows_and_no_others(responder, orders):
    learn(responder)
    reload(orders, BLANK.format(100, 109))
    (case,) = await responder.investigate()
    await responder.give_verdict(case.id, Verdict(decision="dismiss", by="a", reason="Test orders"))

    reload(orders, BLANK.format(100, 105))
    (fewer,) = await responder.investigate()
    assert (fewer.status, fewer.muted_by) == ("dismissed", case.id)

    reload(orders, BLANK.format(991, 999))
    (others,) = await responder.investigate()
    assert (others.status, others.muted_by) == ("awaiting_verdict", None)
    assert origins(others) == [(SOURCE, "amount", "verified")]


async def test_rules_that_bad_data_dropped_come_back_with_good_data(responder, orders):
    healthy = learn(responder)
    reload(orders, "update raw.orders set amount = amount * 1000, channel = null where id > 900;")
    assert learn(responder).dropped
    reload(orders)
    again = learn(responder)
    assert (again.invariants, again.dropped) == (healthy.invariants, [])


async def test_artifacts_that_fit_two_warehouses_ask_for_the_target(responder, orders):
    outputs = {name: {"type": "duckdb", "path": f"{name}/shop.duckdb"} for name in ("east", "west")}
    orders.write({"profiles.yml": json.dumps({"shop": {"target": "east", "outputs": outputs}})})
    as_dbt_v2_writes_it(orders)
    with pytest.raises(UserError, match="fit each of the targets east, west"):
        await responder.investigate()
