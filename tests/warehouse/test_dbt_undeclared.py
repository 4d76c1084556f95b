from rootcase.warehouse.dbt.undeclared import with_undeclared_parents
from rootcase.warehouse.privacy.marks import Marks
from support.nodes import lineage_of, model, project_of, relation, source

PLANS, PRICES = "source.p.raw.plans", "source.p.raw.prices"


def parents(*nodes):
    project = with_undeclared_parents(project_of(source("plans", "id"), source("prices", "id"), *nodes))
    return [project.nodes[node.id].parents for node in nodes]


def test_a_source_chosen_at_run_time_joins_the_one_that_dbt_parsed():
    assert parents(model("a", 'select * from "db"."raw"."prices"', parents=(PLANS,))) == [(PLANS, PRICES)]


def test_a_test_without_ref_depends_on_what_it_reads():
    check = model("check", "select * from MAIN.A where id is null", kind="test", parents=())
    assert parents(model("a", "select * from raw.plans"), check) == [(PLANS,), ("model.p.a",)]


def test_comments_strings_and_a_models_own_table_add_nothing():
    sql = "select 'raw.prices' from raw.plans where id > (from main.a select max(id)) -- from raw.prices"
    assert parents(model("a", sql, parents=(PLANS,))) == [(PLANS,)]


def test_a_seed_that_fills_a_sources_table_is_not_a_second_parent():
    seed = model("plan_rows", None, kind="seed", relation=relation("raw", "plans"))
    assert parents(seed, model("a", "select * from raw.plans")) == [(), (PLANS,)]


def test_a_pii_mark_reaches_a_model_that_names_the_table_without_ref():
    people = source("people", "id, email", pii=("email",))
    mailing = model("mailing", "select id, email as address from raw.people", parents=())
    project = with_undeclared_parents(project_of(people, mailing))
    assert Marks(project, lineage_of(project), ["pii"]).columns[mailing.id] == {"address"}


def test_no_cycle_is_closed():
    first, second = model("a", "from main.b", parents=()), model("b", "from main.a", parents=())
    assert parents(first, second) == [("model.p.b",), ()]
