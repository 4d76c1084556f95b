"""A dbt project that uses most of dbt's features, saved as each dbt command leaves it."""

import pytest

from support.once import built_once
from support.projects import DbtProject, make_project

RAW = """
create schema raw;
create table raw.loans as
select * from (values (1, 1, 'out', timestamp '2020-01-01'), (1, 2, 'back', timestamp '2020-01-02'))
    as loans (id, book_id, status, loaded_at);
"""
FILES = {
    "dbt_project.yml": "name: library\nprofile: library\non-run-end: ['select 1']\n",
    "profiles.yml": """
        library:
          target: dev
          outputs:
            dev: {type: duckdb, path: dev.duckdb}
            prod: {type: duckdb, path: library.duckdb}
    """,
    "packages.yml": "packages:\n  - local: dbt_packages/shelves\n",
    "dbt_packages/shelves/dbt_project.yml": "name: shelves\n",
    "dbt_packages/shelves/models/shelf.sql": "select {{ 1 + 1 }} as id",
    "data/fines.csv": "loan_id,fine\n1,2.5\n",
    "seeds/books.csv": "id,title\n1,Emma\n2,Dune\n",
    "models/kept.sql": """
        {{ config(materialized='ephemeral') }}
        select * from {{ source('raw', 'loans') }} where status != ')'
    """,
    "models/tidy.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('kept') }} -- all (",
    "models/loans.sql": """
        {{ config(alias='all_loans', materialized='table') }}
        {% set extra %}book_id{% endset %}
        with base as (select * from {{ ref('tidy') }})
        select id, {{ extra }}, status as "Loan Status"
        {% for n in [1, 2] %}, {{ n }} as n{{ n }}{% endfor %}
        from base where id > 0
    """,
    "models/fines.sql": "{# From a file. #} select * from {{ source('files', 'fines') }}",
    "models/titles_v1.sql": "select title from {{ ref('books') }}",
    "models/titles_v2.sql": "select id, title from {{ ref('books') }}",
    "models/off.sql": "{{ config(enabled=false) }} select 1",
    "snapshots/history.sql": """
        {% snapshot history %}
        {{ config(unique_key='id', strategy='check', check_cols='all') }}
        select * from {{ ref('books') }}
        {% endsnapshot %}
    """,
    "tests/no_fines.sql": "{{ config(severity='warn') }} select * from {{ ref('fines') }}",
    "models/schema.yml": """
        groups: [{name: desk, owner: {name: Front desk}}]
        sources:
          - name: raw
            config: {meta: {owner: [Ingest, {email: data@example.com}]}, tags: [landed]}
            tables:
              - name: loans
                config:
                  loaded_at_field: loaded_at
                  freshness: {error_after: {count: 2, period: hour}}
                columns:
                  - name: book_id
                    data_tests: [{relationships: {arguments: {to: "ref('books')", field: id}}}]
          - name: files
            config: {meta: {external_location: "data/{name}.csv"}}
            tables: [{name: fines}]
        models:
          - name: loans
            config: {group: desk}
            columns:
              - {name: id, data_tests: [unique]}
              - name: Loan Status
                quote: true
                config: {tags: [pii], meta: {kind: state}}
                data_tests: [{not_null: {config: {where: "id > 0"}}}]
          - {name: titles, latest_version: 2, versions: [{v: 1}, {v: 2}]}
        unit_tests:
          - name: keeps_titles
            model: titles
            given: [{input: "ref('books')", rows: [{id: 1, title: A}]}]
            expect: {rows: [{title: A}]}
        exposures:
          - {name: report, type: dashboard, owner: {email: bi@example.com}, depends_on: ["ref('loans')"]}
    """,
}


@pytest.fixture(scope="session")
def library(tmp_path_factory, request):
    """`library(stage)` is the project after that command. Copy it before changing it."""
    stages = request.config.stash.setdefault(STAGES, {})

    def after(stage):
        def build(root):
            if stage == "build":
                project = make_project(root, FILES, RAW, name="library")
            else:
                project = after("build").copy(root)
            project.dbt(*COMMANDS[stage], "--target", "prod")

        if stage not in stages:
            stages[stage] = DbtProject(built_once(tmp_path_factory, f"library-{stage}", build), "library")
        return stages[stage]

    return after


# On pytest's config, because each module that imports the fixture gets a copy of it.
STAGES = pytest.StashKey[dict]()
COMMANDS = {
    "build": ["build"],
    "test": ["test"],
    "freshness": ["source", "freshness", "--no-partial-parse"],
    "compile": ["compile"],
}
