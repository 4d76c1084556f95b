"""Faults that hide behind a project's shape: NOT IN, compound keys, snapshots, incremental models."""

import subprocess

import pytest

from rootcase.proof.baseline.recorder import record_baseline
from rootcase.proof.engine import verify
from rootcase.warehouse.dbt.results import check_of, load_run
from support.projects import make_project
from support.shop import Shop, named

RAW = """
create schema raw;
create table raw.cities as from (values (1, 'EUR'), (2, 'GBP')) as c(id, currency);
create table raw.rates as
    select currency, date '2025-01-01' + i::int as day, 1 + (hash(currency, i) % 90) / 1000 as rate
    from raw.cities, range(40) as r(i);
create table raw.trips as
    select i::int as id, (1 + i % 2)::int as city_id, date '2025-01-01' + (i // 20)::int as day,
           (5 + hash(i) % 30)::varchar as fare
    from range(800) as r(i);
create table raw.flags as select i::int as flag_id, (i * 37)::int as trip_id from range(20) as r(i);
create table raw.drivers as select i::int as id, ['car', 'van'][1 + i % 2] as class from range(40) as r(i);
"""

FILES = {
    "models/schema.yml": """
        sources:
          - name: raw
            tables: [{name: cities}, {name: rates}, {name: trips}, {name: flags}, {name: drivers}]
        models:
          - name: priced
            columns:
              - {name: id, data_tests: [unique]}
              - {name: rate, data_tests: [not_null]}
          - name: fleet
            columns:
              - {name: class, data_tests: [{accepted_values: {arguments: {values: [car, van]}}}]}
    """,
    "models/priced.sql": """
        select t.id, t.day, r.rate, t.fare::double * r.rate as usd
        from {{ source('raw', 'trips') }} as t
        join {{ source('raw', 'cities') }} as c on c.id = t.city_id
        left join {{ source('raw', 'rates') }} as r on r.currency = c.currency and r.day = t.day
    """,
    "models/clean.sql": """
        select * from {{ source('raw', 'trips') }}
        where id not in (select trip_id from {{ source('raw', 'flags') }})
    """,
    "models/ledger.sql": """
        {{ config(materialized='incremental') }}
        select id from {{ ref('clean') }}
        {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}
    """,
    "models/fleet.sql": "select id, class from {{ ref('driver_history') }} where dbt_valid_to is null",
    "snapshots/driver_history.sql": """
        {% snapshot driver_history %}
        {{ config(unique_key='id', strategy='check', check_cols=['class']) }}
        select * from {{ source('raw', 'drivers') }}
        {% endsnapshot %}
    """,
    "tests/ledger_ties.sql": """
        select id from {{ ref('ledger') }} anti join {{ ref('clean') }} using (id)
    """,
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    rides = Shop(make_project(tmp_path_factory.mktemp("rides"), FILES, sql=RAW))
    rides.dbt.dbt("build", expect=0)
    with rides.dbt.session() as session:
        record_baseline(session, load_run(session.project), rides.baseline)
    return rides


@pytest.fixture
def rides(built, tmp_path):
    return Shop(built.dbt.copy(tmp_path / "rides"))


@pytest.mark.parametrize(
    "fault, cause",
    [
        pytest.param(
            "insert into raw.flags values (99, null)",
            ("flags", "trip_id", "nulls", "verified"),
            id="a null empties a NOT IN, and the incremental model only lags behind it",
        ),
        pytest.param(
            "insert into raw.rates values ('EUR', '2025-02-03', 1.5)",
            ("rates", None, "conflicting_rows", "verified"),
            id="a compound key whose parts come from two tables",
        ),
        pytest.param(
            "delete from raw.rates where currency = 'GBP' and day = '2025-02-03'",
            ("rates", None, "missing_rows", "verified"),
            id="one missing row in a series that never skips",
        ),
        pytest.param(
            "update raw.drivers set class = 'VAN' where id = 3;"
            "update driver_history set class = 'VAN' where id = 3",
            ("drivers", "class", "category", "proven"),
            id="a fault that a snapshot has copied",
        ),
    ],
)
def test_the_origin_is_named(rides, fault, cause):
    rides.dbt.sql(fault)
    findings, _ = rides.investigate()
    assert named(findings) == [cause]


def test_a_model_that_errors_on_a_cast_is_proven_like_a_test(rides):
    rides.dbt.sql("update raw.trips set fare = '$' || fare where id >= 790")
    with rides.dbt.session() as session:
        findings = verify(session, [check_of(session.project.nodes["model.shop.priced"])], [], rides.baseline)
    assert named(findings) == [("trips", "fare", "format", "proven")]
    assert [(replay.before, replay.passes) for replay in findings[0].causes[0].replays] == [(None, True)]


def test_a_line_repeated_in_a_seed_is_a_duplicate_with_its_diff(tmp_path):
    files = {
        "seeds/sizes.csv": "id,name\n1,small\n2,medium\n3,large\n4,huge\n",
        "seeds/sizes.yml": "seeds: [{name: sizes, config: {tags: [harmless]}}]",
        "tests/once.sql": "select id from {{ ref('sizes') }} group by 1 having count(*) > 1",
    }
    sizes = Shop(make_project(tmp_path, files))
    git = ["git", "-c", "user.name=data team", "-c", "user.email=team@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add sizes"]):
        subprocess.run([*git, *command], cwd=tmp_path, check=True)
    sizes.dbt.write({"seeds/sizes.csv": files["seeds/sizes.csv"].replace("2,medium\n", "2,medium\n" * 2)})
    sizes.dbt.dbt("build", expect=1)
    findings, _ = sizes.investigate()
    assert named(findings) == [("sizes", None, "duplicates", "proven")]
    assert "+2,medium" in findings[0].causes[0].change.diff
    assert [rule.columns for rule in findings[0].causes[0].invariants] == [["id"]]
