"""A web shop whose models are all views, so that a fault in its raw tables needs no rebuild."""

from dataclasses import dataclass

import duckdb

from rootcase.cases.store import Store
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.engine import verify
from rootcase.proof.invariants.playbooks import load_playbooks
from rootcase.warehouse.dbt.results import check_of
from support.projects import DbtProject, make_project

SCHEMA = """
create schema raw;
create table raw.customers as
    select i::int as id, 'user' || i || '@canary.example' as email,
           ['north', 'south', 'west'][1 + i % 3] as region
    from range(1, 201) as r(i);
create table raw.products as
    select 'SKU-' || lpad(i::varchar, 3, '0') as sku, ['tea', 'cups', 'pots'][1 + i % 3] as category
    from range(1, 31) as r(i);
create table raw.rates as
    select region, rate, valid_from::date as valid_from, valid_to::date as valid_to
    from (values ('north'), ('south'), ('west')) as r(region),
         (values (0.1, '2024-01-01', '2025-02-01'), (0.2, '2025-02-01', null))
         as v(rate, valid_from, valid_to);
create table raw.orders (
    id int, customer_id int, sku varchar, channel varchar, status varchar, total decimal(12, 2),
    coupon varchar, placed_at timestamp
);
create table raw.payments (id int, order_id int, method varchar, cents int, payload json, paid_at timestamp);
"""

# Forty orders a day, by day, with one payment each.
DAYS = """
insert into raw.orders
    select i, 1 + hash(i, 1) % 200, 'SKU-' || lpad((1 + hash(i, 2) % 30)::varchar, 3, '0'),
           ['web', 'app', 'store'][1 + (hash(i, 3) % 3)::int], if(hash(i, 4) % 10 = 0, 'returned', 'shipped'),
           round(10 * exp((hash(i, 5) % 2000) / 1000.0), 2), if(hash(i, 6) % 5 = 0, 'SAVE', null),
           timestamp '2025-01-01 09:00' + to_days((i // 40)::int) + to_minutes((i % 40) * 13)
    from range({first} * 40, {last} * 40) as r(i);
insert into raw.payments
    select 5000 + id, id, if(hash(id, 7) % 4 = 0, 'bank', 'card'), total * 100,
           json_object('fee', round(total * 0.02, 2)), placed_at + to_minutes((1 + hash(id, 8) % 9)::int)
    from raw.orders where id >= {first} * 40;
"""
NEW = "timestamp '2025-02-20'"
"""Where the days that `more_days` loads begin."""

FILES = {
    "models/sources.yml": """
        sources:
          - name: raw
            tables:
              - name: customers
                columns: [{name: email, tags: [pii]}]
              - {name: products}
              - {name: rates}
              - {name: orders}
              - {name: payments}
        models:
          - name: sales
            columns:
              - {name: order_id, data_tests: [unique]}
              - {name: category, data_tests: [not_null]}
              - {name: email, data_tests: [not_null]}
              - {name: fee, data_tests: [{not_null: {config: {where: "paid is not null"}}}]}
              - name: status
                data_tests: [{accepted_values: {arguments: {values: [shipped, returned]}}}]
    """,
    "models/stg_orders.sql": """
        select id as order_id, customer_id, sku, channel, status, total, coupon, placed_at
        from {{ source('raw', 'orders') }}
    """,
    "models/paid.sql": """
        {{ config(materialized='ephemeral') }}
        select order_id, sum(cents) / 100 as paid, sum((payload ->> 'fee')::double) as fee,
               min(paid_at) as paid_at
        from {{ source('raw', 'payments') }} group by 1
    """,
    "models/sales.sql": """
        select o.*, c.email, c.region, p.category, paid.paid, paid.fee, paid.paid_at, r.rate
        from {{ ref('stg_orders') }} as o
        left join {{ source('raw', 'customers') }} as c on c.id = o.customer_id
        left join {{ source('raw', 'products') }} as p on p.sku = o.sku
        left join {{ ref('paid') }} as paid on paid.order_id = o.order_id
        left join {{ source('raw', 'rates') }} as r on r.region = c.region
            and o.placed_at >= r.valid_from and (o.placed_at < r.valid_to or r.valid_to is null)
    """,
    "tests/orders_are_paid.sql": """
        select order_id, email, total, paid from {{ ref('sales') }}
        where abs(total - coalesce(paid, 0)) > 0.005
    """,
    "tests/paid_soon_after.sql": """
        select order_id from {{ ref('sales') }}
        where paid_at not between placed_at and placed_at + interval 1 hour
    """,
    "tests/every_channel_sells_daily.sql": """
        select placed_at::date as day from {{ ref('stg_orders') }}
        group by 1 having count(distinct channel) < 3
    """,
}


@dataclass(frozen=True)
class Shop:
    dbt: DbtProject

    @classmethod
    def build(cls, root):
        project = make_project(root, FILES, sql=SCHEMA + DAYS.format(first=0, last=50))
        project.dbt("build", expect=0)
        return cls(project)

    def more_days(self, fault=""):
        """Five new days arrive, then the fault is applied. `{new}` in it is when they begin."""
        self.dbt.sql(DAYS.format(first=50, last=55) + fault.replace("{new}", NEW))

    @property
    def baseline(self):
        home = self.dbt.root / ".rootcase"
        home.mkdir(exist_ok=True)
        return Baseline(Store(home))

    def failing(self):
        """The tests that fail now, by running the SQL that dbt compiled for them."""
        found = []
        with self.dbt.writer() as connection:
            for node in self.dbt.load().nodes.values():
                try:
                    if node.test and connection.execute(node.sql).fetchall():
                        found.append(check_of(node))
                except duckdb.Error:
                    found.append(check_of(node))
        return found

    def investigate(self):
        """The findings, and the queries that led to them."""
        checks = self.failing()
        assert checks, "the fault fails no test"
        with self.dbt.session() as session:
            declared = load_playbooks(session.project)
            return verify(session, checks, declared, self.baseline), session.warehouse.log


def named(findings):
    """Each cause as (table, column, kind, grade)."""
    return sorted(
        (cause.asset.rpartition(".")[2], cause.column, cause.kind, cause.grade)
        for finding in findings
        for cause in finding.causes
    )
