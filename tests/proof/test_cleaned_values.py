"""Faults in values that a model cleans before a check sees them."""

import pytest

from rootcase.proof.baseline.recorder import record_baseline
from rootcase.warehouse.dbt.results import load_run
from support.projects import make_project
from support.shop import Shop, named

RAW = """
create schema raw;
create table raw.members as
    select i::int as id, 'user' || i as login, 'k-' || i as locker,
           timestamp '2025-01-01' + i * interval 3 hour as joined_at
    from range(1, 401) as r(i);
create table raw.visits as
    select i::int as id, (1 + i % 400)::int as member_id, json_object('fee', 1.5 + i % 7) as extras
    from range(1, 1601) as r(i);
"""

FILES = {
    "models/schema.yml": """
        sources:
          - name: raw
            tables: [{name: members}, {name: visits}]
        models:
          - name: roster
            columns:
              - {name: login, data_tests: [unique]}
              - {name: locker, data_tests: [unique]}
          - name: fees
            columns:
              - {name: fee, data_tests: [not_null]}
    """,
    "models/roster.sql": """
        select m.id, lower(trim(m.login)) as login, replace(m.locker, '-', '') as locker, v.visits
        from {{ source('raw', 'members') }} as m
        left join (select member_id, count(*) as visits from {{ source('raw', 'visits') }} group by 1) as v
            on v.member_id = m.id
    """,
    "models/fees.sql": """
        select id, try_cast(extras ->> 'fee' as double) as fee from {{ source('raw', 'visits') }}
    """,
}
AGAIN = """insert into raw.members
    select id + 400, {}, {}, joined_at + interval 51 day from raw.members where id <= 12"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    club = Shop(make_project(tmp_path_factory.mktemp("club"), FILES, sql=RAW))
    club.dbt.dbt("build", expect=0)
    with club.dbt.session() as session:
        record_baseline(session, load_run(session.project), club.baseline)
    return club


@pytest.fixture
def club(built, tmp_path):
    return Shop(built.dbt.copy(tmp_path / "club"))


@pytest.mark.parametrize("login", ["upper(login)", "login || ' '"])
def test_a_key_repeated_in_another_spelling_is_found_but_no_row_is_picked(club, login):
    club.dbt.sql(AGAIN.format(login, "'k-' || id + 400"))
    findings, _ = club.investigate()
    assert named(findings) == [("members", None, "conflicting_rows", "verified")]
    (cause,) = findings[0].causes
    assert (cause.rows, [rule.violations for rule in cause.invariants]) == (12, [24])
    assert "locker" in cause.summary and "patch" not in cause.facts


def test_new_parents_are_not_blamed_for_having_no_children(club):
    club.dbt.sql(AGAIN.format("'user' || id + 400", "replace(locker, '-', '')"))
    findings, _ = club.investigate()
    assert len(findings) == 1
    assert [cause for cause in named(findings) if cause[0] == "visits"] == []


@pytest.mark.parametrize("where, kind, rows", [("id > 1595", "format", 5), ("true", "retyped", None)])
def test_a_few_texts_in_a_key_of_numbers_are_no_change_of_type(club, where, kind, rows):
    club.dbt.sql(
        f"update raw.visits set extras = json_object('fee', '$' || (extras ->> 'fee')) where {where}"
    )
    findings, _ = club.investigate()
    assert named(findings) == [("visits", "extras", kind, "proven")]
    assert findings[0].causes[0].rows == rows
