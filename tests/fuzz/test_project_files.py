"""The files in a user's project: settings, playbooks, profiles, dbt's artifacts and seeds."""

import csv
import io
import json
from dataclasses import replace

import duckdb
import yaml

from rootcase.cases.models.case import DbtOptions
from rootcase.config.settings import load_settings
from rootcase.proof.code.seeds import Sheet, as_select
from rootcase.proof.invariants.playbooks import load_playbooks
from rootcase.warehouse.dbt.profile import load_target
from rootcase.warehouse.dbt.results import failing_checks, load_run
from support.fuzzing import fuzz, mutated, reworded, text
from support.library import library as library
from support.nodes import lineage_of, model, project_of, source

MUTE = {"until": "2030-01-31", "reason": "Known"}
SETTINGS = {
    "home": "state",
    "temporal": {"address": "localhost:1", "cli": "bin/temporal", "ui_url": "http://localhost:1"},
    "warehouse": {"memory_limit": "1GB", "lock_wait_seconds": 1},
    "pii": {"tags": ["pii"]},
    "github": {"repo": "a/b"},
    "slack": {"mentions": {"finance": "U1"}, "allowed": ["U1"]},
    "llm": {"endpoints": [{"name": "local", "base_url": "http://localhost:1", "model": "m"}]},
    "patrol": {
        "mutes": [MUTE],
        "teams": {"a": {"owners": ["a"], "thresholds": {"psi": 0.1}, "mutes": [MUTE]}},
    },
    "remedies": {"run": {"backfill": {"command": ["true"]}}},
}
RULES = (
    {"unique": ["id", "total"]},
    {"not_null": "id"},
    {"accepted_values": {"column": "id", "values": [1, "a", True]}},
    {"between": {"column": "total", "min": 0, "max": 1.5}},
    {"references": {"column": "id", "to": "source('raw', 'orders')", "field": "id"}},
    {"expression": "total >= 0 -- always"},
    {"sql": "select * from {{ source('raw', 'orders') }} where id = '1';"},
)
OUTPUT = {
    "type": "duckdb",
    "path": "{{ env_var('FILE', 'db.duckdb') }}",
    "schema": "{{ var('schema', 'main') | as_text }}",
    "attach": [{"path": "other.duckdb", "alias": "other", "options": {"type": "sqlite"}}],
    "extensions": ["json", {"name": "icu"}],
    "settings": {"TimeZone": "UTC"},
}
PROFILES = {"p": {"target": "dev", "outputs": {"dev": OUTPUT}}}


def save(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content, encoding="utf-8", errors="surrogatepass")


def damaged(rng, document, write=yaml.safe_dump):
    return reworded(rng, write(document)) if rng.random() < 0.3 else write(mutated(rng, document))


def toml(value, top=True):
    if isinstance(value, dict):
        pairs = [
            f"{json.dumps(key)} = {toml(item, False)}" for key, item in value.items() if item is not None
        ]
        return "\n".join(pairs) if top else "{" + ", ".join(pairs) + "}"
    return (
        f"[{', '.join(toml(item, False) for item in value)}]"
        if isinstance(value, list)
        else json.dumps(value)
    )


def test_settings(tmp_path):
    def check(content):
        save(tmp_path / "rootcase.toml", content)
        assert load_settings(tmp_path, {}).home.is_absolute()

    check(toml(SETTINGS))
    fuzz(lambda rng: damaged(rng, SETTINGS, toml), check, 300)


def test_a_playbook_that_loads_gives_sql_that_parses(tmp_path):
    project = replace(project_of(source("orders", "id,total")), root=tmp_path)

    def make(rng):
        rule = {"asset": "raw.orders", "meaning": "It matters.", **rng.choice(RULES)}
        return damaged(rng, {"name": "Orders", "invariants": [rule]})

    with duckdb.connect() as parser:

        def check(content):
            save(tmp_path / "playbooks/orders.yml", content)
            for invariant in load_playbooks(project, lambda _: {"id": "INTEGER", "total": "DOUBLE"}):
                assert len(parser.extract_statements(json.loads(invariant.model_dump_json())["sql"])) == 1

        fuzz(make, check, 60)


def test_profiles(tmp_path):
    project = replace(project_of(model("a", "select 1")), root=tmp_path, target_dir=tmp_path / "target")
    save(tmp_path / "dbt_project.yml", "name: p\nprofile: p")

    def check(content):
        save(tmp_path / "profiles.yml", content)
        target = load_target(project, DbtOptions(), {})
        assert target.path.is_absolute() and not target.path.is_file()

    fuzz(lambda rng: damaged(rng, PROFILES), check, 60)


def test_artifacts(library, tmp_path):
    project = library("build").copy(tmp_path)
    paths = {name: tmp_path / "target" / f"{name}.json" for name in ("manifest", "run_results")}
    whole = {name: json.loads(path.read_bytes()) for name, path in paths.items()}
    read = ("metadata", "nodes", "sources", "exposures", "groups")
    whole["manifest"] = {section: whole["manifest"][section] for section in read}
    # dbt lists results as they finish, and a round must mutate the same one every time.
    whole["run_results"]["results"].sort(key=lambda result: result["unique_id"])

    def make(rng):
        if rng.random() < 0.25:
            return "run_results", None, None, mutated(rng, whole["run_results"])
        section = rng.choice(("nodes", "nodes", "sources", "exposures"))
        key = rng.choice(sorted(whole["manifest"][section]))
        return "manifest", section, key, mutated(rng, whole["manifest"][section][key])

    def check(given):
        name, section, key, changed = given
        written = whole | {
            name: whole[name] | {section: whole[name][section] | {key: changed}} if key else changed
        }
        for each, path in paths.items():
            save(path, json.dumps(written[each]))
        loaded = project.load()
        lineage = lineage_of(loaded)
        for node_id in loaded.upstream(*loaded.nodes):
            lineage.of(node_id)
        failing_checks(loaded, load_run(loaded))

    fuzz(make, check, 25)


def test_a_seed_is_replayed_with_the_cells_that_it_had():
    seed = model("seed", None, kind="seed")

    def check(cells):
        csv.writer(written := io.StringIO()).writerows([["id", "name"], *enumerate(cells)])
        sheet = Sheet.of(written.getvalue(), seed)
        found = db.execute(as_select(sheet, sheet, {"id": "INTEGER", "name": "VARCHAR"})).fetchall()
        assert found == list(enumerate(cells))

    with duckdb.connect(config={"threads": 1}) as db:
        fuzz(lambda rng: [f"a{text(rng, storable=True)}" for _ in range(3)], check, 60)
