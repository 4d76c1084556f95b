"""Two projects in git, and the means to edit them and to hold `check` against dbt."""

import json
import subprocess

from rootcase.cases.models.case import DbtOptions
from rootcase.starter.actions import Actions
from support.projects import make_project

ROWS = """
create schema raw;
create table raw.orders as
    select i as id, 10 + i % 7 as amount, ['web', 'shop'][1 + i % 2] as channel, i // 10 as day,
        'user' || i || '@canary.example' as email
    from range(100) as r(i);
create table raw.visits as select 1 as id, 5 as pages;
"""
ORDERS = """select
    o.id,
    {{ net('o.amount') }} as amount,
    o.channel,
    o.day,
    o.email,
    c.fee
from {{ ref('stg_orders') }} as o
left join {{ ref('channels') }} as c on c.channel = o.channel
"""
FILES = {
    "dbt_project.yml": "name: shop\nprofile: shop\nvars: {most: 20}\n",
    ".gitignore": "*.duckdb\n",
    "macros/net.sql": "{% macro net(amount) %}{{ amount }} - 1{% endmacro %}",
    "seeds/channels.csv": "channel,fee\nweb,1\nshop,2\n",
    "models/stg_orders.sql": "select id, amount, channel, day, email from {{ source('raw', 'orders') }}",
    "models/orders.sql": "{{ config(materialized='table') }}\n" + ORDERS,
    "models/daily.sql": """
        {{ config(materialized='incremental', unique_key='day') }}
        select day, sum(amount) as amount from {{ ref('orders') }}
        {% if is_incremental() %} where day >= (select max(day) from {{ this }}) {% endif %}
        group by day
    """,
    "models/visits.sql": "select id, pages from {{ source('raw', 'visits') }}",
    "snapshots/seen.sql": """
        {% snapshot seen %}
        {{ config(target_schema='main', unique_key='id', strategy='check', check_cols='all') }}
        select * from {{ ref('visits') }}
        {% endsnapshot %}
    """,
    "models/shop.yml": """
        sources: [{name: raw, tables: [{name: orders}, {name: visits}]}]
        models:
          - name: orders
            columns:
              - {name: id, data_tests: [unique]}
              - {name: fee, data_tests: [not_null]}
          - name: daily
            columns: [{name: day, data_tests: [unique]}]
        exposures:
          - {name: revenue, type: dashboard, depends_on: ["ref('daily')"], owner: {name: finance}}
    """,
    "tests/small.sql": "select * from {{ ref('orders') }} where amount > {{ var('most') }}",
    "tests/early_days.sql": "select * from {{ ref('daily') }} where day < 5 and amount > 200",
    "tests/only_web.sql": "select * from {{ ref('orders') }} where channel <> 'web'",
}


CLUB = {
    ".gitignore": "*.duckdb\ndbt_packages/\n",
    "packages.yml": "packages: [{local: ../shared code}]",
    "../shared code/dbt_project.yml": "name: shared",
    "../shared code/macros/due.sql": "{% macro due(fee) %}{{ fee }} * 2{% endmacro %}",
    "seeds/plans.csv": "plan,fee\n0,10\n1,20\n",
    "models/members.sql": """
        {{ config(materialized='table') }}
        select id, id % 2 as plan, day from {{ source('raw', 'orders') }}
    """,
    "models/dues.sql": """
        {{ config(materialized='table') }}
        select
            m.id,
            m.day,
            {{ shared.due('p.fee') }} as due
        from {{ ref('members') }} as m
        join {{ ref('plans') }} as p on p.plan = m.plan
    """,
    "models/raffle.sql": """
        {{ config(materialized='incremental', unique_key='id', on_schema_change='fail') }}
        select id, day, random() as ticket, '{{ run_started_at }} {{ invocation_id }}' as run
        from {{ ref('members') }}
    """,
    "models/club.yml": """
        sources: [{name: raw, tables: [{name: orders}]}]
        models: [{name: raffle, columns: [{name: id, data_tests: [unique]}]}]
        unit_tests:
          - name: doubles
            model: dues
            given:
              - {input: "ref('members')", rows: [{id: 1, plan: 7}]}
              - {input: "ref('plans')", format: csv, rows: "plan,fee\\n7,4"}
            expect: {rows: [{id: 1, due: 8}]}
    """,
    "tests/few_late.sql": "{{ config(error_if='>20') }} select * from {{ ref('dues') }} where day > 9",
}


def git(root, *arguments):
    who = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
    subprocess.run(["git", *who, *arguments], cwd=root, check=True, capture_output=True)


def build(root):
    project = make_project(root, FILES, sql=ROWS)
    git(root, "init", "-b", "main")
    git(root, "add", ".")
    git(root, "commit", "-m", "Start")
    for command in ("seed", "run", "snapshot", "test"):
        project.dbt(command)


def build_club(root):
    project = make_project(root / "the club", CLUB, sql=ROWS)
    git(root, "init", "-b", "main")
    project.dbt("deps", expect=0)
    git(root, "add", ".")
    git(root, "commit", "-m", "Start")
    project.dbt("build", expect=0)


def edit(shop, path, *pairs):
    text = (shop.root / path).read_text()
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    (shop.root / path).write_text(text)


def check(shop):
    before = shop.database.read_bytes()
    found = Actions(shop.root).check(DbtOptions())
    assert shop.database.read_bytes() == before
    assert "canary" not in found.model_dump_json()
    return found


def names(ids):
    return sorted(each.split(".")[2] for each in ids)


def changed_lines(failure):
    lines = (line for hunk in failure.hunks for line in hunk.diff.splitlines()[2:])
    return [line[0] + line[1:].strip() for line in lines if line[0] in "+-"]


def really_fails(shop):
    failed = set()
    for command in ("seed", "run", "test"):
        shop.dbt(command)
        results = json.loads((shop.root / "target/run_results.json").read_text())["results"]
        failed |= {each["unique_id"] for each in results if each["status"] in ("fail", "error")}
    return failed - {"test.shop.only_web"}


def commit(project):
    git(project.root, "commit", "-am", "More")
