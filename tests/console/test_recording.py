"""Exporting a case as one file, and loading one."""

import json
import re

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from rootcase.cases.models.finding import Query
from rootcase.cases.models.investigator import InvestigatorStep
from rootcase.cases.models.progress import Progress
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.console import recording
from rootcase.console.api import cases
from rootcase.console.api.problems import explain_errors
from support.cli import refused, rootcase
from support.sample_case import sample_case


@pytest.fixture
def client(tmp_path):
    store = Store(tmp_path / ".rootcase")
    case = sample_case(
        limits=[f"{tmp_path / 'models' / 'a.sql'} names ann@canary.example."],
        steps=[InvestigatorStep(number=1, tool="aggregate", result={"rows": [["in-a-step"]]})],
        links={"github_pull": "https://git.example/2"},
    )
    store.add(case, Progress(outcome=[case.id], filed=1))
    query = Query(id="q0000aaa1", purpose="rows", sql="select 'bob@canary.example'", rows=[["in-a-result"]])
    store.put_queries(case.id, [query])
    app = FastAPI()
    app.include_router(cases.router(Settings(project_dir=tmp_path, home=store.path.parent), store))
    explain_errors(app)
    return TestClient(app)


@pytest.fixture
def exported(client):
    return client.get("/api/cases/c0f/recording").json()


def test_a_recording_has_the_proof_and_no_rows_links_or_paths(client, tmp_path):
    live, file = client.get("/api/cases/c0f"), client.get("/api/cases/c0f/recording")
    assert file.headers["content-disposition"] == 'attachment; filename="c0ffee12.rootcase.json"'
    for private in ("order-in-sample", "in-a-result", "in-a-step", "canary", "git.example", tmp_path.name):
        assert private in live.text and private not in file.text
    loaded = client.post("/api/recordings", content=file.content).json()
    assert loaded["recorded"] and not live.json()["recorded"]
    for part in ("finding", "grade", "track", "causes", "stages", "invariants"):
        assert loaded[part] == live.json()[part]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_loads_as_an_editor_saved_it_and_loses_its_links(client, exported, encoding):
    exported["case"] |= {
        "links": [{"kind": "slack", "url": "https://x.example"}],
        "recorded": False,
        "new": 1,
    }
    text = json.dumps(exported, indent=2).replace("\n", "\r\n")
    loaded = client.post("/api/recordings", content=text.encode(encoding)).json()
    assert (loaded["id"], loaded["links"], loaded["recorded"]) == ("c0ffee12", [], True)


def with_case(**changes):
    return lambda file: json.dumps(file | {"case": file["case"] | changes})


LOOSE_TRACK = {"nodes": [], "edges": [{"source": "a", "target": "b"}], "column_edges": []}
BAD = {
    "empty": (lambda _: "", 400, "not JSON"),
    "cut short": (lambda file: json.dumps(file)[:200], 400, "cut short"),
    "binary": (lambda _: b"\x89PNG\xff", 400, "not JSON"),
    "other JSON": (lambda _: "[1]", 400, "not a Rootcase recording"),
    "newer": (lambda file: json.dumps(file | {"version": 2}), 400, "Upgrade"),
    "wrong field": (with_case(status="fine"), 400, "`case.status`"),
    "no case": (lambda file: json.dumps({"format": file["format"], "version": 1}), 400, "lacks `case`."),
    "hollow": (lambda file: json.dumps(file | {"case": {}}), 400, "`case.status`, `case.grade` and "),
    "no nodes": (with_case(track={"edges": [], "column_edges": []}), 400, "lacks `case.track.nodes`."),
    "null part": (with_case(causes=None), 400, "damaged at `case.causes`"),
    "loose edge": (with_case(track=LOOSE_TRACK), 400, "edges do not match"),
    "deep": (with_case(limits=json.loads("[" * 30 + "]" * 30)), 400, "20 levels"),
    "very deep": (lambda _: "[" * 100_000, 400, "20 levels"),
    "long": (with_case(limits=[""] * 5001), 400, "5,000 items"),
    "large": (lambda _: b" " * (recording.MAX_BYTES + 1), 413, "5 MB"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_refused_with_its_reason(client, exported, name):
    make, status, reason = BAD[name]
    answer = client.post("/api/recordings", content=make(exported))
    assert answer.status_code == status and reason in answer.json()["detail"]


@pytest.mark.parametrize("part", ["causes", "checks", "timeline", "stages", "track", "verdict", "cost"])
def test_a_missing_part_is_named(client, exported, part):
    del exported["case"][part]
    answer = client.post("/api/recordings", json=exported)
    assert answer.status_code == 400 and f"it lacks `case.{part}`." in answer.json()["detail"]


def test_a_file_from_before_slices_and_changes_loads(client, exported):
    del exported["case"]["slices"], exported["case"]["changes"]
    assert client.post("/api/recordings", json=exported).json()["causes"] == exported["case"]["causes"]


def test_a_large_case_keeps_the_sql_that_is_cited(client, tmp_path):
    bulk = [Query(id=f"qbulk{n}", purpose="", sql="x" * 2**20) for n in range(6)]
    Store(tmp_path / ".rootcase").put_queries("c0ffee12", bulk)
    cited, *others = recording.load(client.get("/api/cases/c0f/recording").content).queries
    assert cited.sql.startswith("select") and all("Left out" in query.sql for query in others)


def test_the_two_that_ship_are_a_first_incident_and_its_repeat(client):
    first, repeat = client.get("/api/recordings").json()["recordings"]
    assert (first["repeat"], repeat["repeat"]) == (False, True)
    for each in (first, repeat):
        answer = client.get(f"/api/recordings/{each['name']}")
        view = answer.json()
        assert view["grade"] == "proven" and view["status"] != "investigating"
        assert view["causes"][0]["onset"]["began"] and view["track"]["column_edges"]
        assert not re.search(r"/(tmp|home|Users|work|root)/|https?://", answer.text)
    for unknown in ("recordings/nothing", "cases/nothing", "cases/nothing/recording"):
        assert client.get(f"/api/{unknown}").status_code == 404


def test_the_command_writes_the_same_file_and_overwrites_only_a_recording(client, tmp_path):
    (tmp_path / "dbt_project.yml").write_text("name: shop\n")
    for _ in range(2):
        rootcase("export", "c0f", cwd=tmp_path, expect=0)
    assert (tmp_path / "c0ffee12.rootcase.json").read_bytes() == client.get(
        "/api/cases/c0f/recording"
    ).content
    assert "not a recording" in refused("export", "c0f", "-o", "dbt_project.yml", cwd=tmp_path)
    assert "Cannot write" in refused("export", "c0f", "-o", "no/such/file", cwd=tmp_path)
