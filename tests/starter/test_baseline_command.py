import pytest

import rootcase as api
from rootcase.cases.store import Store
from rootcase.proof.baseline.records import Baseline
from support.cli import refused, rootcase
from support.projects import make_project

CUSTOMERS = "source.shop.raw.customers"
MEND = "create or replace table raw.customers as select distinct * from raw.customers"


def stored(project):
    return Baseline(Store(project.root / ".rootcase")).get(CUSTOMERS)


@pytest.fixture(scope="module")
def built_green(built_shop, tmp_path_factory):
    project = built_shop.copy(tmp_path_factory.mktemp("green"))
    project.sql(MEND)
    project.dbt("build", expect=0)
    return project


@pytest.fixture
def green(built_green, tmp_path):
    return built_green.copy(tmp_path / "shop")


def test_a_failing_build_says_what_was_left_out(shop):
    ran = rootcase("baseline", "--json", cwd=shop.root, expect=1)
    assert not ran.json["assets"]
    assert ran.json["left_out"][CUSTOMERS] == "unique_order_lines_order_id failed"
    assert "Left out" in ran.stderr


def test_it_works_after_a_plain_dbt_run(green):
    green.dbt("run", expect=0)
    assert "Recorded 4 assets" in rootcase("baseline", cwd=green.root, expect=0).stdout
    assert stored(green).profile.rows == 20


def test_it_needs_artifacts(tmp_path):
    assert "dbt build" in refused("baseline", cwd=make_project(tmp_path, {}).root)


def test_investigate_learns_from_a_green_run_once(green):
    assert api.investigate(green.root) == []
    first = stored(green)
    assert first.profile.rows == 20
    api.investigate(green.root)
    assert stored(green) == first


def test_a_learning_failure_does_not_fail_investigate(green):
    Store(green.root / ".rootcase").put_baselines({CUSTOMERS: "not a record"})
    assert "The baseline was not updated" in rootcase("investigate", cwd=green.root, expect=0).stderr
