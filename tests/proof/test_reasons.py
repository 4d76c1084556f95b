"""Why a table drifted, which of two edits is to blame, and what lies behind a Python model."""

import pytest

from rootcase.proof.baseline.recorder import record_baseline
from rootcase.proof.engine import verify
from rootcase.warehouse.dbt.results import failing_checks, load_run
from support.orders import LOAD
from support.projects import make_project
from support.shop import Shop

ROWS = """select i::int as id, timestamp '2025-01-01' + i * interval 1 hour as seen_at, 'p' || i % 4 as page,
    (100 + hash(i) % 900)::int as cents from range({}, {}) as r(i)"""
FEEDS = ("stuck", "keyless", "plain")
PYTHON = "def model(dbt, session):\n    return {}\n"
PLAIN = "{{ source('raw', 'plain') }}"
FILES = {
    "models/schema.yml": """
        sources:
          - name: raw
            tables: [{name: stuck}, {name: keyless}, {name: plain}, {name: weights}]
        models:
          - {name: doubled, columns: [{name: id, data_tests: [unique]}]}
    """,
    "models/marked.sql": """
        {{ config(materialized='incremental', unique_key='id') }}
        select * from {{ source('raw', 'stuck') }}
        {% if is_incremental() %} where seen_at > (select max(seen_at) from {{ this }}) {% endif %}
    """,
    "tests/all_marked.sql": (
        "select id from {{ source('raw', 'stuck') }} except select id from {{ ref('marked') }}"
    ),
    "models/merged.sql": """
        {{ config(materialized='incremental', unique_key=['seen_at', 'page']) }}
        select seen_at, page from {{ source('raw', 'keyless') }}
    """,
    "tests/merged_once.sql": "select seen_at from {{ ref('merged') }} group by 1 having count(*) > 1",
    "models/staged.sql": f"select id, page, cents from {PLAIN}",
    "models/by_page.sql": "select page, sum(cents) / 100 as total from {{ ref('staged') }} group by 1",
    "models/by_id.sql": "select id, sum(cents) / 100 as total from {{ ref('staged') }} group by 1",
    "tests/paths_agree.sql": """
        select 1 from (select sum(total) as a from {{ ref('by_page') }}),
            (select sum(total) as b from {{ ref('by_id') }})
        where abs(a - b) > 0.01
    """,
    "models/doubled.py": PYTHON.format("dbt.source('raw', 'plain').project('id')"),
    "models/picked.sql": f"select id from {PLAIN} where id < {{{{ var('below', 9999) }}}}",
    "models/passed_on.py": PYTHON.format("dbt.ref('picked')"),
    "tests/some_passed_on.sql": "select 1 from {{ ref('passed_on') }} having count(*) = 0",
    "models/weighed.py": """
        def model(dbt, session):
            weights = dbt.source("raw", "weights")
            return session.sql(f"select {dict(weights.fetchall())['oats']} as weight")
    """,
}
EDITS = {
    "models/staged.sql": f"select id, page, cents / 100 as cents from {PLAIN}",
    "models/by_page.sql": "select page, sum(cents) as total from {{ ref('staged') }} group by 1",
    "models/doubled.py": PYTHON.format("dbt.source('raw', 'plain').project('id // 2 as id')"),
}


@pytest.fixture(scope="module")
def causes(tmp_path_factory):
    """By the start of each failing check's name."""
    tables = "".join(f"create table raw.{name} as {ROWS.format(0, 400)};" for name in FEEDS)
    weights = "create table raw.weights as from (values ('oats', 4), ('rye', 6)) as w(crop, weight)"
    project = Shop(
        make_project(tmp_path_factory.mktemp("reasons"), FILES, sql=f"create schema raw; {tables}{weights}")
    )
    project.dbt.dbt("build", expect=0)
    with project.dbt.session() as session:
        record_baseline(session, load_run(session.project), project.baseline)
    project.dbt.sql(
        f"insert into raw.stuck {ROWS.format(400, 401)}; update raw.stuck set seen_at = '2031-05-05' "
        "where id = 400;"
        f"insert into raw.keyless select * replace (null as page) from ({ROWS.format(400, 403)})"
    )
    project.dbt.dbt("run", "-s", "marked", "merged", expect=0)
    project.dbt.sql(
        f"insert into raw.stuck {ROWS.format(401, 420)}; update raw.weights set crop = 'haver' where "
        "crop = 'oats'"
    )
    project.dbt.write(EDITS)
    project.dbt.dbt("build", "--vars", "{below: 0}", expect=1)
    with project.dbt.session() as session:
        checks = failing_checks(session.project, load_run(session.project))
        return {check.name: verify(session, [check], [], project.baseline)[0].causes for check in checks}


@pytest.mark.parametrize(
    "check, asset, grade, said",
    [
        (
            "all_marked",
            "marked",
            "proven",
            "lacks 19 rows, because its watermark is stuck: seen_at is 2031-05-05 for id = 400",
        ),
        ("merged_once", "merged", "proven", "page is null in its unique_key"),
        ("paths_agree", "staged", "proven", "cents / 100 as cents"),
        ("unique_doubled_id", "doubled", "verified", "id // 2"),
        ("some_passed_on", "picked", "verified", "The var below"),
        ("weighed", "weights", "verified", "went from 'oats' to 'haver'"),
    ],
)
def test_the_cause_gives_the_reason(causes, check, asset, grade, said):
    (cause,) = causes[check]
    assert (cause.asset.rpartition(".")[2], cause.grade) == (asset, grade)
    assert said in cause.summary


def test_two_faults_in_one_place_are_each_told_with_their_own_rows(tmp_path):
    files = {
        "models/sources.yml": "sources: [{name: raw, tables: [{name: orders}]}]",
        "tests/one.sql": "select created_at from {{ source('raw','orders') }} group by 1 having count(*) > 1",
    }
    orders = Shop(make_project(tmp_path, files, LOAD))
    orders.dbt.dbt("build", expect=0)
    with orders.dbt.session() as session:
        record_baseline(session, load_run(session.project), orders.baseline)
    orders.dbt.sql("""
        insert into raw.orders from raw.orders where id >= 980;
        insert into raw.orders select * replace (2000 as id) from raw.orders where id = 1
    """)
    ((finding,), _) = orders.investigate()
    (cause,) = finding.causes
    assert cause.rows == 21 and "(20 rows" in cause.summary and "(1 row" in cause.summary
    assert len(orders.dbt.sql(cause.repair_sql[cause.asset])) == 1000
