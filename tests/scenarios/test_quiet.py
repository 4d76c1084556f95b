import duckdb
import pytest

from rootcase.scenarios.evaluation.false_alarms import measure_quiet
from rootcase.warehouse.demo import generator
from rootcase.warehouse.demo.builder import WAREHOUSE_FILE
from support.demo import copy_healthy

pytestmark = pytest.mark.long


def next_day(folder):
    generator.load_next(folder / WAREHOUSE_FILE, 1)


def test_thirty_healthy_days_raise_no_alarm(tmp_path):
    quiet = measure_quiet(copy_healthy(tmp_path), next_day, build_every=15)
    assert (quiet.days, quiet.builds, quiet.incidents) == (30, 2, 0)
    assert quiet.invariants > 50
    assert quiet.share_fired < 0.01, quiet.fired


def test_a_faulty_day_is_counted(tmp_path):
    def faulty_day(folder):
        next_day(folder)
        with duckdb.connect(folder / WAREHOUSE_FILE) as db:
            db.execute("update pos.payments set amount = amount * 100 where payment_id % 7 = 0")

    quiet = measure_quiet(copy_healthy(tmp_path), faulty_day, days=1)
    assert quiet.incidents == 1
    assert any("pos.payments.amount" in statement for statement in quiet.fired)
