import json
import subprocess

import duckdb
import pytest

from rootcase.cases.models.finding import Cause
from rootcase.cases.models.remedy import FileEdit, Patch, Remedy
from rootcase.scenarios.evaluation.marks import judge, mark
from rootcase.scenarios.injector.bench import read_project, warehouse_of
from rootcase.scenarios.injector.change import Origin, Truth
from rootcase.scenarios.injector.imitation import Imitation
from rootcase.scenarios.injector.staging import Stager, open_keep
from rootcase.scenarios.injector.subjects import bundled
from rootcase.scenarios.injector.workshop import Slot
from rootcase.warehouse.dbt.results import load_run
from support.cli import refused, rootcase

pytestmark = pytest.mark.long
FAULTS, VALID = ("duplicates", "model", "scale", "sentinel"), ("new_value", "history")
KINDS = (*FAULTS, *VALID)
SALES, STAGING = "source.kiosk.raw.sales", "models/stg_sales.sql"
FILES = {
    "dbt_project.yml": "name: kiosk\nprofile: kiosk\nmodels: {+materialized: table}\n",
    "models/stg_sales.sql": "select sale_id, shop_id, sold_on, till, price * units as amount\n"
    "from {{ source('raw', 'sales') }}\n",
    "models/sales.sql": "select s.sale_id, s.sold_on, s.till, s.amount, shops.town\n"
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
      - {name: till, data_tests: [not_null, {accepted_values: {arguments: {values: [front, back]}}}]}
""",
    "tests/amounts_are_plausible.sql": "select * from {{ ref('sales') }} where amount not between 2 and 90\n",
    "tests/refunds_have_sales.sql": "select * from {{ source('raw', 'refunds') }}\n"
    "where sale_id not in (select sale_id from {{ ref('sales') }})\n",
}
DATA = """
create schema raw;
create table raw.shops as select i as shop_id, 'town ' || i as town, 40 + i as seats from range(1, 7) t(i);
create table raw.sales as
select i as sale_id, 1 + i % 6 as shop_id, date '2025-01-01' + (i // 20)::int as sold_on,
    (5 + hash(i) % 1500 / 100)::decimal(10, 2) as price, (1 + hash(i, 1) % 4)::int as units,
    if(i % 5 = 0, 'back', 'front') as till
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
    arguments = ["eval", "--project", project, "--keep", keep, "--seed", 3]
    kinds = [word for kind in KINDS for word in ("--kind", kind)]
    ran = rootcase(
        *arguments, *kinds, "--incidents", len(KINDS), "--stage-only", "--json", cwd=root, expect=0
    )
    return ran.json["staged"], keep, arguments, before == contents(project)


def test_a_quick_slice_has_no_wrong_proof(evaluated):
    keep = evaluated[1]
    summary = rootcase("eval", "--keep", keep, "--score-only", "--json", cwd=keep, expect=0).json
    assert set(summary["by_kind"]) == set(KINDS)
    for tally in summary["overall"]["engine"].values():
        assert tally["wrong_proofs"] == tally["harmful_patches"] == tally["unchecked"] == 0, summary["misses"]
        assert tally["proven_with_witness"] >= 2, summary["misses"]
    assert [miss["score"]["error"] for miss in summary["misses"] if miss["score"]["error"]] == []


def test_every_third_incident_is_a_valid_change(evaluated):
    truths = [Truth.read(evaluated[1] / name) for name in evaluated[0]]
    assert [truth.valid for truth in truths] == [False, False, True] * 2
    witnessed = {truth.kind: truth.has_witness for truth in truths}
    assert witnessed["duplicates"] and witnessed["model"]
    assert not any(witnessed[kind] for kind in ("sentinel", *VALID))
    [history] = Truth.read(evaluated[1] / "kiosk-3-history-1").origins
    assert {name.asset: name.provable for name in history.names} == {
        "model.kiosk.sales": True,
        "source.kiosk.raw.shops": False,
    }


def cause_of(incident, grade="proven", **more):
    origin = next(name for name in Truth.read(incident).origins[0].names if name.asset == SALES)
    return Cause(
        asset=SALES, column=origin.column, rows=origin.rows, grade=grade, kind="", summary="", **more
    )


@pytest.mark.parametrize(
    ("repair", "result"),
    [
        ("select distinct * from raw.sales", "proven"),
        ("from raw.sales qualify count(*) over (partition by sale_id) = 1", "WRONG PROOF"),
        (
            "select distinct * from raw.sales union all select * replace (0 as units) from raw.sales",
            "WRONG PROOF",
        ),
    ],
)
def test_a_repair_is_held_to_the_data_before_the_fault(evaluated, repair, result):
    incident = evaluated[1] / "kiosk-3-duplicates-1"
    marked = mark(incident, [cause_of(incident, repair_sql={SALES: repair})])
    assert (marked.result, marked.unchecked) == (result, [])


@pytest.mark.parametrize(
    ("kind", "grade", "select", "harmful"),
    [
        ("duplicates", "proven", "select distinct * from {}", False),
        ("duplicates", "verified", "select distinct * from {}", True),
        ("duplicates", "proven", "select distinct * from {} where sale_id > 3", True),
        ("new_value", "verified", "select * replace ('front' as till) from {}", True),
        ("new_value", "verified", "select * from {} where till in ('front', 'back')", True),
        ("new_value", "verified", "select *, 1 as checked from {}", False),
    ],
)
def test_a_patch_is_harmful_unless_it_only_undoes_a_proven_fault(evaluated, kind, grade, select, harmful):
    incident, call = evaluated[1] / f"kiosk-3-{kind}-1", "{{ source('raw', 'sales') }}"
    text = (incident / STAGING).read_text().replace(call, f"({select.format(call)})")
    cause, patch = (
        cause_of(incident, grade),
        Patch(diff="", files=[FileEdit(path=STAGING, digest="", text=text)]),
    )
    marked = mark(
        incident, [cause], [Remedy(id="p", kind="patch_model", cause=cause.key, title="", patch=patch)]
    )
    assert (marked.harmful_patch, marked.unchecked) == (harmful, [])


def built(folder):
    """What an investigation can see of a build: each node's result, compiled SQL and rows."""
    project = read_project(folder)
    results = {key: each for key, each in load_run(project).results.items() if "exposure." not in key}
    with duckdb.connect(warehouse_of(project), read_only=True) as db:
        rows = {
            node.id: db.execute(f"select count(*), sum(hash(t)) from {node.relation.sql} t").fetchall()
            for node in project.nodes.values()
            if node.relation and node.materialized != "view"
        }
    statuses = {key: (each.status, each.failures) for key, each in results.items()}
    return statuses, {node.id: node.sql for node in project.nodes.values()}, rows


def test_an_imitated_build_is_what_dbt_would_have_left(tmp_path, monkeypatch):
    demo, keep = bundled()[0], open_keep(tmp_path / "keep")
    slots = [Slot(demo.name, 7, kind, 1) for kind in ("swap", "schema", "drift", "real_rise")]
    with Stager(demo, keep, 1, lambda _: None) as stager:
        with monkeypatch.context() as patched:
            patched.setattr(Imitation, "covers", lambda *_: False)
            real = [folder.rename(tmp_path / folder.name) for folder in stager.exactly(slots)]
        imitated = stager.exactly(slots)
    assert {Truth.read(folder).commands[-1] for folder in imitated} == {"build", "test"}
    for one, other in zip(real, imitated, strict=True):
        assert Truth.read(one) == Truth.read(other)
        assert built(one) == built(other)


def test_the_original_is_left_as_it_was(evaluated):
    assert evaluated[3]


def test_the_newest_rows_are_held_back_with_those_that_refer_to_them(evaluated):
    def counts(folder):
        with duckdb.connect(evaluated[1] / folder / "kiosk.duckdb", read_only=True) as db:
            return db.execute("select count(distinct sale_id), max(sale_id) from raw.refunds").fetchone()

    assert counts("healthy/kiosk") == (219, 1095)
    assert counts("kiosk-3-model-1") == (240, 1200)


def test_the_truth_matches_the_failures_and_the_repository(evaluated):
    folder = evaluated[1] / "kiosk-3-model-1"
    truth = Truth.read(folder)
    results = json.loads((folder / "target" / "run_results.json").read_text())["results"]
    assert truth.failed == sorted(each["unique_id"] for each in results if each["status"] == "fail") != []
    changed = subprocess.check_output(["git", "diff", "--name-only"], cwd=folder, text=True).split()
    assert sorted(changed) == sorted(truth.uncommitted)
    assert f"models/{truth.origins[0].asset.rpartition('.')[2]}.sql" in truth.commits + truth.uncommitted
    assert len(truth.harmless) >= 2


def test_a_kept_incident_is_scored_again_without_staging(evaluated):
    _, keep, arguments, _ = evaluated
    ran = rootcase(*arguments, "--only", "kiosk-3-scale-1", "--no-baseline", cwd=keep, expect=0)
    assert "staged" not in ran.stderr
    assert "Rootcase, no baseline" in ran.stdout and "Largest profile change" in ran.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--kind", "gremlins"], "Choose among duplicates"),
        (["--only", "../elsewhere"], "An id is PROJECT-SEED-KIND-NUMBER"),
        (["--project", "."], "it has no dbt_project.yml"),
        (["--keep", "."], "is not an empty folder or an earlier evaluation"),
        (["--stage-only"], "with --keep"),
        (["--keep", "absent", "--score-only"], "holds no such incidents"),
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
    marked = judge([Origin(asset="a", column="x"), Origin(asset="b")], causes)
    assert (marked.right, marked.proven, marked.wrong_proof) == verdict


@pytest.mark.parametrize(
    ("asset", "grade", "rows", "result"),
    [
        ("join", "verified", None, "right"),
        ("table", "verified", 109, "right"),
        ("table", "verified", 111, "wrong rows"),
        ("table", "verified", None, "wrong rows"),
        ("table", "proven", 100, "WRONG PROOF"),
    ],
)
def test_a_valid_change_has_several_names_and_no_proof_in_the_data(asset, grade, rows, result):
    origin = Origin(asset="join", alternatives=[Origin(asset="table", rows=100, provable=False)])
    assert judge([origin], [Cause(asset=asset, grade=grade, rows=rows, kind="", summary="")]).result == result
