from dataclasses import replace

import duckdb
import pytest

from rootcase.warehouse.dbt import nodes
from rootcase.warehouse.lineage.tracer import Lineage
from rootcase.warehouse.privacy.masking import MASK, Pii
from support.nodes import lineage_of, model, project_of, source

PEOPLE = source("people", "id, email, name, pin, city", pii=["email", "name", "pin"])
PLAIN = source("people", "id, email, city")


def resolve(*assets):
    project = project_of(*assets)
    lineage = lineage_of(project)
    return Pii(project, lineage, ["pii", "personal-data"]), lineage


def covered(*assets):
    pii, lineage = resolve(*assets)
    return {f"{n.name}.{c}" for n in assets for c in lineage.of(n.id).columns if pii.covers(n.id, c.upper())}


@pytest.mark.parametrize(
    ("mark", "expected"),
    [
        ({"tags": ("PII",)}, True),
        ({"tags": ("Personal Data",)}, True),
        ({"meta": {"pii": True}}, True),
        ({"meta": {"PII": "email"}}, True),
        ({"meta": {"contains_pii": "yes"}}, True),
        ({"meta": {"tags": ["finance", "pii"]}}, True),
        ({"meta": {"data_classification": "PII"}}, True),
        ({"meta": {"governance": {"sensitivity": "pii"}}}, True),
        ({"tags": ("no_pii",)}, False),
        ({"meta": {"pii": False, "contains_pii": "false"}}, False),
        ({"meta": {"sensitivity": "low", "note": "pii"}}, False),
    ],
)
def test_marks(mark, expected):
    on_column = replace(PLAIN, columns={"email": nodes.Column("Email", **mark)})
    assert covered(on_column) == ({"people.email"} if expected else set())
    assert len(covered(replace(PLAIN, **mark))) == (3 if expected else 0)


def test_marks_go_up_then_down_through_feeds_and_never_steers():
    assert covered(
        PLAIN,
        model("marked", "select lower(email) as login from raw.people where city = 'x'", pii=["login"]),
        model("sibling", "select id, 'to: ' || email as line, to_json(p) as body from raw.people p"),
        model(
            "steered",
            "select count(line) as n, max(case when line > '' then id end) as top from main.sibling",
        ),
    ) == {"people.email", "marked.login", "sibling.line", "sibling.body"}


def test_a_test_that_inherits_a_tag_marks_nothing():
    assert covered(PLAIN, model("t", "select * from raw.people", kind="test", tags=("pii",))) == set()


def test_an_untraceable_model_below_pii_is_all_pii():
    odd = model("odd", None, has="a, b", parents=(PEOPLE.id,))
    assert covered(PEOPLE, odd, model("m", "select a, 1 as one from main.odd")) >= {"odd.a", "odd.b", "m.a"}


def test_a_mark_on_an_untraceable_model_goes_up_by_name():
    found = covered(PLAIN, model("odd", None, has="email", parents=(PLAIN.id,), pii=["email"]))
    assert found == {"odd.email", "people.email"}


def test_a_source_on_a_marked_seed_shares_its_marks():
    seed = replace(PLAIN, id="seed.p.people", kind="seed", name="seed", columns=PEOPLE.columns)
    assert "m.email" in covered(seed, PLAIN, model("m", "select email from raw.people"))


def test_a_pii_column_stays_covered_when_the_source_renames_it():
    renamed = source("people", "id, contact, city", pii=["email"])
    found = covered(renamed, model("m", "select id, email, city from raw.people"))
    assert found == {"people.contact", "m.email"}


def test_a_column_left_in_a_stale_table_is_covered():
    pii, _ = resolve(PEOPLE, model("m", "select id from raw.people", has="id, email"))
    assert pii.covers("model.p.m", "email")
    assert not pii.covers("model.p.m", "id")


def test_a_project_with_no_marks_traces_nothing_and_masks_only_the_obvious():
    project = project_of(PLAIN, model("m", "select * from raw.people where email = 'a@example.com'"))
    pii = Pii(project, Lineage(project, lambda _: pytest.fail("asked the warehouse")), ["pii"])
    pii.hold_literals(project.nodes["model.p.m"].sql)
    assert not pii.covers("model.p.m", "email")
    assert (pii.mask_sql("'Ann'"), pii.mask_error("'Ann'")) == ("'Ann'", MASK)
    assert pii.mask_sql("'a@example.com'") == f"'{MASK}'"


@pytest.mark.parametrize(
    ("sql", "names", "expected"),
    [
        ("select email as unique_field, count(*) as n from raw.people group by 1", [], {"unique_field"}),
        ("select id, email || '!' from raw.people", ["id", "(email || '!')"], {"(email || '!')"}),
        ("select id, email as id from raw.people", ["id", "id"], {"id"}),
        ("pivot raw.people on city using max(email) group by id", ["id", "Oslo"], {"oslo"}),
        ("select )( from raw.people", ["id", "x"], {"id", "x"}),
        ("select )( from raw.people", [], {"*"}),
        ("select id, upper(city) from raw.people where email > ''", ["id", "upper(city)"], set()),
    ],
)
def test_output_columns(sql, names, expected):
    pii, lineage = resolve(PEOPLE)
    found = pii.output_columns(lineage.of_sql(sql), names)
    assert found & {name.lower() for name in names or found} == expected


@pytest.mark.parametrize(
    "condition",
    [
        "email = 'SECRET'",
        "'SECRET' <> lower(trim(email))",
        "email not in ('SECRET', 'SECRET2')",
        "email ilike '%SECRET%'",
        "name = 'O''SECRET'",
        "name = $$SECRET$$",
        "case name when 'SECRET' then true end",
        "(case when id = 3 then 'SECRET' else email end) is null",
        "regexp_matches(email, '^SECRET.*')",
        "email.contains('SECRET')",
        "email in (select * from (values ('SECRET')))",
        "email = 'SECRET' and )(",
    ],
)
def test_literals_compared_with_pii_are_masked(condition):
    sql = f"select date_trunc('day', now()) as day from main.stg where {condition}"
    pii, _ = resolve(PEOPLE, model("stg", "from raw.people"), model("m", sql))
    masked = pii.mask_sql(f"with replay as ({sql}) select 1")
    assert "SECRET" not in masked
    assert MASK in masked
    assert "'day'" in masked


def test_unrelated_text_is_kept():
    sql = "select 1, city from raw.people where name = 'city' and pin = 1 and city = 'Oslo' and email <> ''"
    pii, _ = resolve(PEOPLE, model("m", sql))
    assert pii.mask_sql(sql) == sql.replace("'city'", f"'{MASK}'").replace("pin = 1", f"pin = '{MASK}'")


def test_values_are_masked_in_diffs_of_yaml_and_jinja():
    values = ["Alice", "ann@example.com", 5550100]
    spec = nodes.TestSpec("accepted_values", {"values": values}, attached_to=PEOPLE.id, column='"Name"')
    pii, _ = resolve(PEOPLE, model("t", None, kind="test", parents=(PEOPLE.id,), test=spec))
    diff = (
        "+  values: [Alice, 5550100]\n-    - Alice\n+    - 'Alice'\n"
        '+{{ skip("Alice") }}\n+-- ask ann@example.com\n Alicent 55501009'
    )
    assert pii.mask_sql(diff) == (
        "+  values: [[masked], '[masked]']\n-    - [masked]\n+    - '[masked]'\n"
        '+{{ skip("[masked]") }}\n+-- ask [masked]\n Alicent 55501009'
    )


def test_hold_literals_covers_sql_from_outside_the_project():
    pii, _ = resolve(PEOPLE)
    sql = "select * from raw.people where email = 'ann at home' and city = 'Oslo'"
    assert pii.mask_sql(sql) == sql
    pii.hold_literals(sql)
    assert pii.mask_sql(sql) == sql.replace("ann at home", MASK)


def error_of(sql, value):
    with duckdb.connect() as connection, pytest.raises(duckdb.Error) as caught:
        connection.execute("create table t as select ? as v", [value])
        connection.execute(sql).fetchall()
    return str(caught.value)


@pytest.mark.parametrize(
    "value", ["SECRET", 'O\'SECRET "SECRET" x', "a\nSECRET Error: SECRET\nLINE 1: SECRET"]
)
@pytest.mark.parametrize(
    ("sql", "kept"),
    [
        ("select v::int from t", "Conversion Error"),
        ("select v::decimal(9, 2) from t", "Conversion Error"),
        ("select v::date from t", "date field"),
        ("select v::timestamp from t", "timestamp field"),
        ("select v::uuid from t", "Conversion Error"),
        ("select v::int[] from t", "Conversion Error"),
        ("select v::json from t", "Malformed JSON"),
        ("select v ->> 'a' from t", "Malformed JSON"),
        ("select strptime(v, '%Y') from t", "Could not parse string"),
        ("select error(v) from t", "Invalid Input Error"),
        (
            "create table u (v text primary key); insert into u from t; insert into u from t",
            "Constraint Error",
        ),
        ("select missing from t where v = 'SECRET'", '"missing" not found'),
        ("select * from nowhere where 'SECRET'", "nowhere does not exist"),
        ("select v + 1 from t where v = 'SECRET'", "+(VARCHAR, INTEGER"),
        ("select 1 'a' 'SECRET' from", "Parser Error"),
    ],
)
def test_real_errors_lose_their_values_and_keep_their_sense(sql, kept, value):
    pii, _ = resolve(PEOPLE)
    heading = "Runtime Error in model stg_2024 (models/stg_2024.sql)\n  "
    masked = pii.mask_error(heading + error_of(sql, value))
    assert "SECRET" not in masked
    assert masked.startswith(heading)
    assert kept in masked


@pytest.mark.parametrize(
    "sql", ["select v::tinyint from t", "select v * v * v from t", "select v::decimal(3, 1) from t"]
)
def test_errors_lose_numbers_that_are_not_quoted(sql):
    message = error_of(sql, 5550100)
    assert "5550100" in message
    assert "5550100" not in resolve(PEOPLE)[0].mask_error(message)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (
            'Constraint Error: Duplicate key "v: Ann" violates unique constraint.',
            'Constraint Error: Duplicate key "[masked]" violates unique constraint',
        ),
        ("Got 3 results, configured to fail if != 0", None),
        ("Conversion Error: Could not convert string '[masked]' to INT32", None),
        (
            "Python model failed:\nValueError: bad name Ann Lee\nmore",
            "Python model failed:\nValueError: [masked]",
        ),
    ],
)
def test_other_messages(message, expected):
    assert resolve(PEOPLE)[0].mask_error(message) == (expected or message)
