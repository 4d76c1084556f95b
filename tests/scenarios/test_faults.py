import duckdb
import pytest

from rootcase.errors import UserError
from rootcase.scenarios.catalog import Edit, Fault
from rootcase.scenarios.faults import apply_fault, remove_fault
from rootcase.warehouse.demo.builder import WAREHOUSE_FILE, create_project
from rootcase.warehouse.demo.generator import date_of, load

MODEL = "models/staging/stg_checks.sql"
EDIT = Edit(path=MODEL, find="recency = 1", replace="recency >= 1")
DELETE = "delete from pos.tips where recorded_at >= getvariable('first_new_date')"


@pytest.fixture
def folder(tmp_path):
    create_project(tmp_path / "demo")
    load(tmp_path / "demo" / WAREHOUSE_FILE, range(2))
    return tmp_path / "demo"


def state(folder):
    with duckdb.connect(folder / WAREHOUSE_FILE, read_only=True) as db:
        return db.execute("select count(*) from pos.tips").fetchall()[0][0], (folder / MODEL).read_text()


def test_a_fault_changes_rows_and_files_until_it_is_removed(folder):
    before = state(folder)
    apply_fault(folder, Fault(sql=[DELETE], edits=[EDIT]), date_of(1))
    tips, model = state(folder)
    assert 0 < tips < before[0]
    assert "recency >= 1" in model
    with pytest.raises(UserError, match="already holds a fault"):
        apply_fault(folder, Fault(sql=[DELETE]), date_of(0))
    remove_fault(folder)
    assert state(folder) == before
    with pytest.raises(UserError, match="no fault to undo"):
        remove_fault(folder)


def test_renaming_a_column_counts_as_a_change(folder):
    apply_fault(folder, Fault(sql=["alter table pos.tips rename amount_cents to cents"]), date_of(1))
    with duckdb.connect(folder / WAREHOUSE_FILE, read_only=True) as db:
        assert "cents" in db.sql("from pos.tips").columns


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fault(), "is empty"),
        (Fault(sql=[DELETE, "update pos.tips set tip_id = tip_id"], edits=[EDIT]), "changed no raw table"),
        (Fault(sql=[DELETE, "delete from pos.absent"]), "failed"),
        (Fault(edits=[EDIT, EDIT]), "exactly one"),
        (Fault(edits=[Edit(path="models/absent.sql", find="a", replace="b")]), "not a file of the project"),
    ],
)
def test_a_fault_that_does_not_take_is_an_error_and_leaves_no_trace(folder, fault, message):
    before = state(folder)
    with pytest.raises(UserError, match=message):
        apply_fault(folder, fault, date_of(1))
    assert state(folder) == before
    apply_fault(folder, Fault(sql=[DELETE]), date_of(1))
