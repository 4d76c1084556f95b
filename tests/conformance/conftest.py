import os
from contextlib import ExitStack

import pytest

from conformance.engines import NO_CLOUD, engine, programs, running
from conformance.site import TESTS, Site
from rootcase.proof.baseline.recorder import record_baseline
from rootcase.warehouse.dbt.results import load_run
from rootcase.warehouse.drivers.protocol import adapter_of
from support import shop
from support.projects import make_project

ON = os.environ.get("CONFORMANCE_ON", "postgres")


def learn(built):
    with built.dbt.session() as session:
        recorded = record_baseline(session, load_run(session.project), built.baseline)
        print(*(f"{q.purpose}: {q.error}\n{q.sql}" for q in session.warehouse.log if q.error), sep="\n")
        assert session.warehouse.unanswered == []
    return recorded.invariants


@pytest.fixture(scope="session")
def on_duckdb(tmp_path_factory):
    files, rows = shop.FILES | TESTS, shop.SCHEMA + shop.DAYS.format(first=0, last=50)
    built = shop.Shop(make_project(tmp_path_factory.mktemp("duckdb"), files, sql=rows))
    built.dbt.dbt("build", expect=0)
    learn(built)
    return built


@pytest.fixture
def reference(on_duckdb, tmp_path):
    return shop.Shop(on_duckdb.dbt.copy(tmp_path / "reference"))


@pytest.fixture(autouse=True)
def what_it_can(request):
    if any(each in request.node.name for each in getattr(engine(ON), "LACKS", ())):
        pytest.skip(f"{ON} cannot do this")


@pytest.fixture(scope="session")
def own_connection():
    if hasattr(engine(ON), "RUNS_ON"):
        pytest.skip(f"only the SQL of {ON} can run here")


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    chosen = engine(ON)
    name = getattr(chosen, "RUNS_ON", chosen.__name__.rpartition(".")[2])
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for variable, value in NO_CLOUD.items():
            patch.setenv(variable, value)
        patch.setenv("PATH", str(programs(name)), prepend=os.pathsep)
        port = stack.enter_context(running(name))
        built = Site.build(tmp_path_factory.mktemp(name), name, engine(name), port)
        if hasattr(chosen, "borrow"):
            chosen.borrow(adapter_of(name), patch, built)
        assert learn(built) > 20
        yield built
