"""A thousand orders in one table, with a development and a production target, and a CI schema."""

from support.projects import make_project

SOURCE = "source.shop.raw.orders"
LOAD = """
    create schema if not exists raw;
    create or replace table raw.orders as
        select n as id, 10 + (hash(n) % 90)::int as amount, ['web', 'shop'][1 + n % 2] as channel,
               timestamp '2026-01-01' + to_hours(n) as created_at
        from range(1000) as t(n);
"""
BLANK = "update raw.orders set amount = null where id between {} and {};"
FILES = {
    "profiles.yml": """
        shop:
          target: prod
          outputs:
            prod: {type: duckdb, path: shop.duckdb}
            ci: {type: duckdb, path: shop.duckdb, schema: pr_7}
            dev: {type: duckdb, path: dev.duckdb}
    """,
    "models/orders.sql": "{{ config(materialized='table') }} select * from {{ source('raw', 'orders') }}",
    "models/takings.sql": "select channel, sum(amount) as total from {{ ref('orders') }} group by 1",
    "models/schema.yml": """
        sources: [{name: raw, tables: [{name: orders, config: {event_time: created_at}}]}]
        models:
          - name: orders
            columns:
              - {name: id, data_tests: [unique]}
              - {name: amount, data_tests: [not_null]}
    """,
}


def build_orders(root):
    make_project(root, FILES, LOAD).dbt("build", expect=0)


def origins(case):
    return [(cause.asset, cause.column, cause.grade) for cause in case.causes]
