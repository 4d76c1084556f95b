import duckdb
import pytest

from rootcase.cases.models.case import DbtOptions
from rootcase.config.settings import load_settings
from rootcase.errors import UserError
from rootcase.scenarios.tpch.builder import WAREHOUSE_FILE, create_project
from rootcase.scenarios.tpch.generator import DAYS, HISTORY, date_of, load, load_next
from rootcase.warehouse.demo.builder import run_dbt
from rootcase.warehouse.session import open_session

pytestmark = pytest.mark.long


def test_it_builds_green_traces_whole_and_outgrows_one_check_within_a_year(tmp_path):
    create_project(tmp_path)
    load(tmp_path / WAREHOUSE_FILE)
    first = run_dbt(tmp_path, "build")
    load_next(tmp_path / WAREHOUSE_FILE, 30)
    later = run_dbt(tmp_path, "build")
    assert first.failed | first.skipped == set(), first.output
    assert later.passed == first.passed, later.output

    with open_session(load_settings(tmp_path, env={}), DbtOptions()) as session:
        for node in session.project.nodes.values():
            lineage = session.lineage.of(node.id)
            assert (lineage.problem, lineage.missing) == (None, set()), node.id
            if node.relation and not node.test:
                assert list(lineage.columns) == [c.lower() for c in session.warehouse.columns(node.relation)]

    load_next(tmp_path / WAREHOUSE_FILE, DAYS - len(HISTORY) - 30)
    assert run_dbt(tmp_path, "build").failed == {"order_history_fits_the_crm_plan"}


def test_orders_arrive_by_date_with_their_lines(tmp_path):
    path = tmp_path / WAREHOUSE_FILE
    load(path, range(10))
    assert load_next(path, 5) == range(10, 15)
    with duckdb.connect(path, read_only=True) as db:
        assert db.sql(
            "select max(o_orderdate), count(*) filter (o_orderkey is distinct from l_orderkey) "
            "from erp.orders full join erp.lineitem on o_orderkey = l_orderkey"
        ).fetchall() == [(date_of(14), 0)]


@pytest.mark.parametrize(
    ("days", "scale", "message"),
    [
        (range(3, 5), 0.01, "continues from day 0"),
        (range(DAYS + 1), 0.01, "consecutive days before"),
        (range(5), 0, "Give a scale from"),
    ],
)
def test_a_load_that_would_leave_the_data_unsound_is_refused(tmp_path, days, scale, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path / WAREHOUSE_FILE, days, scale)
