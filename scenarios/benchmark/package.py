"""A project in the manner of a vendor's package: many models that macros write, over tiny tables."""

import json
from pathlib import Path

import duckdb

ENTITIES, ROWS = 14, 200
"""Each entity has four models."""
CAUSE = ("source.package.app.entity_3", "duplicates", "proven")
_WAREHOUSE = "package.duckdb"

_MACROS = """
{% macro expected_columns() %}
  {{ return([('id', 'bigint'), ('parent_id', 'bigint'), ('status', 'text'), ('amount', 'bigint'),
             ('created_at', 'timestamp'), ('closed_at', 'timestamp'), ('archived', 'boolean')]) }}
{% endmacro %}
{% macro fill_columns(relation) %}
  {% set present = adapter.get_columns_in_relation(relation) | map(attribute='name') | list %}
  {% for name, kind in expected_columns() %}
    {{ adapter.dispatch('column_or_null', 'package')(name, kind, present) }}{{ ',' if not loop.last }}
  {% endfor %}
{% endmacro %}
{% macro default__column_or_null(name, kind, present) %}
  cast({{ adapter.quote(name) if name in present else 'null' }} as {{ kind }}) as {{ name }}
{% endmacro %}
{% macro by_status(relation) %}
  {% set query = 'select distinct status from ' ~ relation ~ ' order by 1' %}
  {% for status in (run_query(query).columns[0].values() if execute else []) %}
    , sum(case when status = '{{ status }}' then amount else 0 end) as {{ status }}
  {% endfor %}
{% endmacro %}
{% macro since(column) %}
  {% if is_incremental() %}
    where {{ column }} >= (select {{ dbt.dateadd('day', -7, 'max(' ~ column ~ ')') }} from {{ this }})
  {% endif %}
{% endmacro %}
"""
_MODELS = {
    "base_{n}": "select * from {{ source('app', 'entity_{n}') }}",
    "stg_{n}": "select {{ fill_columns(ref('base_{n}')) }} from {{ ref('base_{n}') }}",
    "daily_{n}": """{{ config(materialized='incremental', unique_key='day') }}
select * from (
  select {{ dbt.date_trunc('day', 'created_at') }} as day, count(*) as n {{ by_status(ref('stg_{n}')) }}
  from {{ ref('stg_{n}') }} group by 1
) as days {{ since('day') }}""",
    "mart_{n}": """{{ config(materialized='table') }}
select own.*, parent.status as parent_status, daily.n as same_day,
  {{ dbt.datediff('parent.created_at', 'own.created_at', 'hour') }} as hours_after_parent
from {{ ref('stg_{n}') }} as own
left join {{ ref('stg_{parent}') }} as parent on parent.id = own.parent_id
left join {{ ref('daily_{n}') }} as daily on daily.day = {{ dbt.date_trunc('day', 'own.created_at') }}""",
}
_ROWS = """create table app.entity_{n} as
select i as id, 1 + (hash(i, {n}) % {rows})::int as parent_id, ['open', 'done', 'held'][1 + i % 3] as status,
  (hash(i, {n}, 1) % 900)::int as amount, timestamp '2025-01-01' + to_hours(5 * i) as created_at
from range(1, {rows} + 1) as t(i)"""


def create(folder: Path) -> None:
    files = {
        "dbt_project.yml": "name: package\nprofile: package\n",
        "profiles.yml": json.dumps(
            {"package": {"target": "dev", "outputs": {"dev": {"type": "duckdb", "path": _WAREHOUSE}}}}
        ),
        "macros/package.sql": _MACROS,
    }
    key = {"name": "id", "data_tests": ["unique", "not_null"]}
    files["models/package.yml"] = json.dumps(
        {
            "sources": [{"name": "app", "tables": [{"name": f"entity_{n}"} for n in range(ENTITIES)]}],
            "models": [{"name": f"mart_{n}", "columns": [key]} for n in range(ENTITIES)],
        }
    )
    for n in range(ENTITIES):
        for name, sql in _MODELS.items():
            text = sql.replace("{n}", str(n)).replace("{parent}", str(max(0, n - 1)))
            files[f"models/{name.format(n=n)}.sql"] = text
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    with duckdb.connect(folder / _WAREHOUSE) as db:
        db.execute("create schema app;" + ";".join(_ROWS.format(n=n, rows=ROWS) for n in range(ENTITIES)))


def spoil(folder: Path) -> None:
    with duckdb.connect(folder / _WAREHOUSE) as db:
        db.execute("insert into app.entity_3 from app.entity_3 where id > 190")
