import json
import subprocess

import duckdb
import pytest

from rootcase.cases.finding import Cause
from rootcase.scenarios.evaluation.score import judge
from rootcase.scenarios.injector.change import Origin, Truth
from support.cli import refused, rootcase

KINDS = ("duplicates", "nulls", "model", "scale", "changed_check")
FILES = {
    "dbt_project.yml": "name: kiosk\nprofile: kiosk\nmodels: {+materialized: table}\n",
    "models/stg_sales.sql": "select sale_id, shop_id, sold_on, price * units as amount\n"
    "from {{ source('raw', 'sales') }}\n",
    "models/sales.sql": "select s.sale_id, s.sold_on, s.amount, shops.town\n"
    "from {{ ref('stg_sales') }} as s\n"
    "left join {{ source('raw', 'shops') }} as shops on s.shop_id = shops.shop_id\n",
    "models/schema.yml": """
sources:
  - {name: raw, tables: [{name: sales}, {name: shops}, {name: refunds}]}
models:
  - name: sales
    columns:
      - {name: sale_id, data_tests: [unique]}
      - {name: town, data_tests: [not_null]}
""",
    "tests/amounts_are_plausible.sql": "select * from {{ ref('sales') }} where amount not between 2 and 90\n",
    "tests/refunds_have_sales.sql": "select * from {{ source('raw', 'refunds') }}\n"
    "where sale_id not in (select sale_id from {{ ref('sales') }})\n",
}
DATA = """
create schema raw;
create table raw.shops as select i as shop_id, 'town ' || i as town from range(1, 7) t(i);
create table raw.sales as
select i as sale_id, 1 + i % 6 as shop_id, date '2025-01-01' + (i // 20)::int as sold_on,
    (5 + hash(i) % 1500 / 100)::decimal(10, 2) as price, (1 + hash(i, 1) % 4)::int as units
from range(1, 1201) t(i);
create table raw.refunds as select 9000 + sale_id as refund_id, sale_id from raw.sales where sale_id % 5 = 0;
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """A project that was never built, whose profile names its warehouse by an absolute path."""
    root = tmp_path_factory.mktemp("evaluation")
    project, keep = root / "kiosk", root / "keep"
    output = {"type": "duckdb", "path": str(project / "kiosk.duckdb")}
    profiles = json.dumps({"kiosk": {"target": "dev", "outputs": {"dev": output}}})
    for name, text in (FILES | {"profiles.yml": profiles}).items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    with duckdb.connect(project / "kiosk.duckdb") as db:
        db.execute(DATA)
    before = contents(project)
    arguments = ["eval", "--project", project, "--keep", keep]
    kinds = [word for kind in KINDS for word in ("--kind", kind)]
    ran = rootcase(*arguments, *kinds, "--incidents", len(KINDS), "--json", cwd=root, expect=0)
    return ran.json, keep, arguments, before == contents(project)


def test_a_quick_slice_has_no_wrong_proof(evaluated):
    summary, *_ = evaluated
    assert set(summary["by_kind"]) == set(KINDS)
    for method in ("baseline", "no_baseline"):
        assert summary["overall"]["engine"][method]["wrong_proofs"] == 0, summary["misses"]
        assert summary["overall"]["engine"][method]["proven"] >= 3, summary["misses"]
    assert [miss["score"]["error"] for miss in summary["misses"] if miss["score"]["error"]] == []


def test_memory_saves_queries_and_changes_no_answer(evaluated):
    memory = evaluated[0]["memory"]
    repeat = memory["situations"]["repeat"]
    assert repeat["incidents"] == len(KINDS) and repeat["ended_by_recipe"] >= 2
    assert repeat["median_ratio_when_ended"] < 0.8
    for each in memory["situations"].values():
        assert (each["right"], each["proven"]) == (each["right_without"], each["proven_without"])
        assert each["wrong_proofs"] == each["proofs_the_search_denies"] == 0


def test_the_original_is_left_as_it_was(evaluated):
    assert evaluated[3]


def test_the_newest_rows_are_held_back_with_those_that_refer_to_them(evaluated):
    def counts(folder):
        with duckdb.connect(evaluated[1] / folder / "kiosk.duckdb", read_only=True) as db:
            return db.execute("select count(distinct sale_id), max(sale_id) from raw.refunds").fetchone()

    assert counts("healthy/kiosk") == (219, 1095)
    assert counts("kiosk-1-model-1") == (240, 1200)


def test_the_truth_matches_the_failures_and_the_repository(evaluated):
    folder = evaluated[1] / "kiosk-1-model-1"
    truth = Truth.read(folder)
    results = json.loads((folder / "target" / "run_results.json").read_text())["results"]
    assert truth.failed == sorted(each["unique_id"] for each in results if each["status"] == "fail") != []
    changed = subprocess.check_output(["git", "diff", "--name-only"], cwd=folder, text=True).split()
    assert sorted(changed) == sorted(truth.uncommitted)
    assert f"models/{truth.origins[0].asset.rpartition('.')[2]}.sql" in truth.commits + truth.uncommitted
    assert len(truth.harmless) >= 2


def test_a_kept_incident_is_scored_again_without_staging(evaluated):
    _, keep, arguments, _ = evaluated
    ran = rootcase(*arguments, "--only", "kiosk-1-nulls-1", "--no-baseline", cwd=keep, expect=0)
    assert "staged" not in ran.stderr
    assert "Rootcase, no baseline" in ran.stdout and "Largest profile change" in ran.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--kind", "gremlins"], "Choose among duplicates"),
        (["--only", "../elsewhere"], "An id is PROJECT-SEED-KIND-NUMBER"),
        (["--project", "."], "it has no dbt_project.yml"),
        (["--keep", "."], "is not an empty folder or an earlier evaluation"),
        (["--healthy-days", "3", "--project", "."], "runs on the demo"),
    ],
)
def test_bad_input_is_refused(arguments, message, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert message in refused("eval", *arguments, cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("found", "verdict"),
    [
        ([("a", "X", "proven"), ("b", None, "proven")], (True, True, False)),
        ([("a", "x", "proven"), ("b", "any", "verified")], (True, False, False)),
        ([("a", "x", "proven")], (False, False, False)),
        ([("a", None, "proven"), ("b", None, "proven")], (False, False, False)),
        ([("a", "y", "proven"), ("b", None, "proven")], (False, False, True)),
        ([("a", "x", "proven"), ("b", None, "proven"), ("c", None, "verified")], (False, False, False)),
        ([("a", "x", "proven"), ("b", None, "proven"), ("c", None, "proven")], (False, False, True)),
        ([], (False, False, False)),
    ],
)
def test_an_answer_is_right_proven_or_a_wrong_proof(found, verdict):
    causes = [Cause(asset=a, column=column, grade=grade, kind="", summary="") for a, column, grade in found]
    assert judge([Origin(asset="a", column="x"), Origin(asset="b")], causes) == verdict
