"""A project as Windows saves it: byte order marks, CRLF, other scripts, and backslashes in dbt's paths."""

import json

import pytest

from rootcase.proof.baseline.recorder import record_baseline
from rootcase.warehouse.dbt.results import load_run
from support.once import built_once
from support.projects import DbtProject, make_project
from support.shop import Shop, named

RAW = """
    create schema raw;
    create table raw."Заказы" as
        select i as "Номер", i % 3 as "种类", 'user' || i || '@example.com' as "Correo"
        from range(1, 61) t(i);
"""
FILES = {
    "models/Schema.yml": """
sources:
  - name: raw
    tables:
      - {name: orders, identifier: Заказы, columns: [{name: CORREO, tags: [PII]}]}
models:
  - {name: Sales, columns: [{name: id, data_tests: [unique]}, {name: label, data_tests: [not_null]}]}
""",
    "models/Mes modèles/staged.sql": """{{ config(materialized='ephemeral') }}
select "Номер" as id, "种类" as kind, "Correo" as contact from {{ source('raw', 'orders') }}""",
    "models/Sales.sql": """-- Données
select s.id,\u200b s.contact, k.label
from {{ ref('staged') }} s left join {{ ref('kinds') }} k using (kind)""",
    "models/contacts.sql": "select contact from {{ ref('Sales') }}",
    "seeds/kinds.csv": "kind,label,\n0,thé,\n1,茶,\n2,чай,\n",
}


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")


def build(project, expect):
    project.dbt("build", expect=expect)
    path = project.root / "target/manifest.json"
    manifest = json.loads(path.read_bytes())
    for entry in (*manifest["nodes"].values(), *manifest["sources"].values()):
        entry |= {key: entry[key].replace("/", "\\") for key in ("path", "original_file_path")}
    path.write_text(json.dumps(manifest), encoding="utf-16")


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    def make(root):
        project = make_project(root, {}, RAW)
        for name, text in FILES.items():
            save(root / name, text)
        build(project, expect=0)

    return DbtProject(built_once(tmp_path_factory, "windows", make))


@pytest.fixture
def shop(built, tmp_path):
    return Shop(built.copy(tmp_path / "Mes données"))


def test_columns_are_traced_to_their_origin(shop):
    with shop.dbt.session() as session:
        traced = session.lineage.of("model.shop.contacts")
        origins = session.lineage.origins(next(iter(traced.columns["contact"].copies)))
    assert [(ref.asset, ref.column) for ref in origins] == [("source.shop.raw.orders", "correo")]


def test_a_fault_in_the_data_is_proven(shop):
    shop.dbt.sql('insert into raw."Заказы" from raw."Заказы" where "Номер" = 7')
    findings, queries = shop.investigate()
    assert [(asset, grade) for asset, _, _, grade in named(findings)] == [("orders", "proven")]
    assert "@example.com" not in repr(queries)


def test_an_edited_seed_is_proven(shop):
    with shop.dbt.session() as session:
        record_baseline(session, load_run(session.project), shop.baseline)
    save(shop.dbt.root / "seeds/kinds.csv", FILES["seeds/kinds.csv"].replace("2,чай", "3,чай"))
    shop.dbt.sql("update kinds set kind = 3 where kind = 2")
    assert named(shop.investigate()[0]) == [("kinds", "kind", "seed_change", "proven")]
