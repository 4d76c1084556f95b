"""Sound rows that an unchanged join, window or test was not written for. No column has an English name."""

import pytest

from rootcase.proof.baseline.recorder import record_baseline
from rootcase.warehouse.dbt.results import load_run
from support.once import built_once
from support.projects import DbtProject, make_project
from support.shop import Shop, named

RAW = """
create schema raw;
create table raw.a as select i::int as a1, 'n' || i % 7 as a2 from range(300) as r(i);
create table raw.b as select i::int as b1, i::int as b2, 'early' as b3, (hash(i) % 90)::int as b4 from
range(300) as r(i);
create table raw.c as
    select i::int as c1, (i // 3)::int as c2, timestamp '2025-01-01' + i * interval 1 hour as c3, 's' || i %
    3 as c4
    from range(600) as r(i);
create table raw.d as select i::int as d1, (i // 3)::int as d2, (1 + hash(i) % 50)::double as d3 from
range(600) as r(i);
create table raw.e as select d2 as e1, sum(d3) as e2 from raw.d group by 1;
create table raw.h as
    select i::int as h1, (19 + 10 * (hash(i) % 40))::int as h2, 12 * h2 as h3 from range(600) as r(i);
create table raw.f as select 'k' || i as f1, 100 + 25 * i as f2 from range(6) as r(i);
create table raw.g as
    select i::int as g1, 'k' || i % 6 as g2, 100 + 25 * (i % 6) as g3, (hash(i) % 900)::int as g4,
           (5000 + hash(i, 1) % 900)::int as g5
    from range(600) as r(i);
"""
FILES = {
    "models/schema.yml": """
        sources:
          - name: raw
            tables: [{name: a}, {name: b}, {name: c}, {name: d}, {name: e}, {name: f}, {name: g}, {name: h}]
        models:
          - {name: joined, columns: [{name: a1, data_tests: [unique]}]}
          - {name: latest, columns: [{name: c2, data_tests: [unique]}]}
    """,
    "models/joined.sql": """
        with extra as (select * from {{ source('raw', 'b') }})
        select a.a1, a.a2, extra.b4 from {{ source('raw', 'a') }} as a left join extra on extra.b2 = a.a1
    """,
    "models/latest.sql": """
        select c2, c4 from {{ source('raw', 'c') }} qualify rank() over (partition by c2 order by c3 desc) = 1
    """,
    "tests/one_an_hour.sql": "select c4, c3 from {{ source('raw', 'c') }} group by 1, 2 having count(*) > 1",
    "tests/adds_up.sql": """
        select e1 from {{ source('raw', 'e') }}
        join (select d2, sum(d3) as total from {{ source('raw', 'd') }} group by 1) as parts on d2 = e1
        where total <> e2
    """,
    "tests/priced.sql": """
        select g1 from {{ source('raw', 'g') }} join {{ source('raw', 'f') }} on f1 = g2 where f2 <> g3
    """,
    "tests/twelvefold.sql": "select h1 from {{ source('raw', 'h') }} where h3 <> 12 * h2",
    "tests/small.sql": "select g1 from {{ source('raw', 'g') }} where g4 > 1000",
}


def build(root):
    project = Shop(make_project(root, FILES, sql=RAW))
    project.dbt.dbt("build", expect=0)
    with project.dbt.session() as session:
        record_baseline(session, load_run(session.project), project.baseline)


@pytest.fixture
def project(tmp_path_factory, tmp_path):
    return Shop(DbtProject(built_once(tmp_path_factory, "proof-sound", build)).copy(tmp_path / "sound"))


def only_cause(project, change):
    project.dbt.sql(change)
    (finding,), _ = project.investigate()
    (cause,) = finding.causes
    return named([finding])[0], cause


@pytest.mark.parametrize(
    "change, asset, kind, said",
    [
        (
            "insert into raw.b values (300, 5, 'late', 99), (301, 6, 'late', 98)",
            "joined",
            "fan_out",
            "one row for each b2: 2 such keys now have several rows, which differ in b1, b3 and b4",
        ),
        (
            "insert into raw.c select 600, c2, c3, 's0' from raw.c where c1 = 599",
            "latest",
            "tie",
            "keeps all that tie: 1 such key now has several rows, which differ in c1 and c4",
        ),
        (
            "insert into raw.c select 600, 200, c3, c4 from raw.c where c1 = 599",
            "one_an_hour",
            "coarse_grain",
            "assumes one row for each c4 and c3",
        ),
        (
            "insert into raw.d values (600, 200, 0.1), (601, 200, 0.2); insert into raw.e values (200, 0.3)",
            "adds_up",
            "rounding",
            "differ only by rounding",
        ),
        (
            "alter table raw.a add a3 boolean default true; update raw.a set a3 = false where a1 = 4;"
            "insert into raw.a values (4, 'n0', true)",
            "a",
            "history_rows",
            "a3 tells which is current",
        ),
    ],
)
def test_the_code_must_learn(project, change, asset, kind, said):
    found, cause = only_cause(project, change)
    assert found == (asset, None, kind, "verified")
    assert said in cause.summary
    assert cause.assumption and not cause.invariants


def test_rows_that_share_an_id_say_how_they_differ_and_neither_is_kept(project):
    found, cause = only_cause(project, "insert into raw.a values (4, 'n0')")
    assert found == ("a", None, "conflicting_rows", "verified")
    assert "which differ in a2 (1 row, where a1 = 4)" in cause.summary
    assert not cause.assumption and "patch" not in cause.facts


def test_one_changed_value_of_a_lookup_is_seen(project):
    found, cause = only_cause(project, "update raw.f set f2 = 160 where f1 = 'k2'")
    assert found == ("f", "f2", "changed_value", "verified")
    assert "went from 150 to 160 for f1 'k2'" in cause.summary


def test_two_columns_that_changed_places_are_proven(project):
    found, cause = only_cause(project, "update raw.g set g4 = g5, g5 = g4 where g2 = 'k3'")
    assert found == ("g", "g4", "swapped", "proven")
    assert (cause.rows, cause.where) == (100, "g2 = 'k3'")


@pytest.mark.parametrize("factor, grade", [(1, "proven"), (5, "verified")])
def test_a_factor_is_no_fault_where_the_other_quantities_grew_with_it(project, factor, grade):
    more = f"insert into raw.g select g1 + 600, g2, g3, g4 * 5, g5 * {factor} from raw.g where g1 < 150"
    _, cause = only_cause(project, more)
    assert cause.grade == grade


@pytest.mark.parametrize("times, grade", [(10, "verified"), (1200, "proven")])
def test_a_formula_that_changed_a_little_may_be_a_discount(project, times, grade):
    _, cause = only_cause(project, f"insert into raw.h select h1 + 600, h2, h2 * {times} from raw.h limit 90")
    assert (cause.column, cause.grade) == ("h3", grade)


def test_two_times_that_others_bear_out_have_only_moved_apart(tmp_path):
    visits = """
        create schema if not exists raw;
        create or replace table raw.v as
            select i::int as v1, timestamp '2025-01-01' + to_minutes(i * 47) as v2,
                   v2 + to_minutes((30 + hash(i) % 40 + if(i >= 900 and i % 3 = 0, 250, 0))::int) as v3
            from range({}) as r(i);
        create or replace table raw.w as
            select v1 + 7000 as w1, v1 as w2, v2 + to_minutes((1 + hash(v1, 1) % 9)::int) as w3 from raw.v;
        create or replace table raw.x as
            select v1 + 9000 as x1, v1 as x2, v3 + to_minutes((1 + hash(v1, 2) % 4)::int) as x3 from raw.v;
    """
    files = {
        "models/schema.yml": "sources: [{name: raw, tables: [{name: v}, {name: w}, {name: x}]}]",
        "tests/short.sql": """
            select v1, w3, x3 from {{ source('raw', 'v') }}
            join {{ source('raw', 'w') }} on w2 = v1 join {{ source('raw', 'x') }} on x2 = v1
            where v3 > v2 + interval 3 hour
        """,
    }
    shop = Shop(make_project(tmp_path, files, visits.format(900)))
    shop.dbt.dbt("build", expect=0)
    with shop.dbt.session() as session:
        record_baseline(session, load_run(session.project), shop.baseline)
    shop.dbt.sql(visits.format(1000))
    findings, _ = shop.investigate()
    assert named(findings) == [("v", "v3", "moved", "verified")]
    assert findings[0].causes[0].assumption
