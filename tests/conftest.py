"""Keeps every test away from the developer's own configuration, and telemetry off."""

import os

import pytest

from support.postgres import postgres  # noqa: F401

PREFIXES = ("DBT_", "ROOTCASE_", "TEMPORAL_", "ANTHROPIC_", "OTEL_", "DATAHUB_", "GITHUB_", "SLACK_")
TELEMETRY_OFF = {
    "DATAHUB_TELEMETRY_ENABLED": "false",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
}
SLOW_FIRST = (
    "scenarios",
    "starter",
    "workflows",
    "activities",
    "runtime",
    "remedies",
    "proof",
    "patrolling",
    "warehouse",
    "connectors",
    "cases",
    "config",
)


def pytest_collection_modifyitems(items):
    """End on the quick files, so that no worker is left alone with a slow one."""
    ranks = {folder: rank for rank, folder in enumerate(SLOW_FIRST)}
    items.sort(key=lambda item: ranks.get(item.nodeid.removeprefix("tests/").partition("/")[0], 0))


def pytest_configure(config):
    # xdist would put the files with the fewest tests last, and those are the end-to-end ones.
    config.option.loadscopereorder = False
    # Before collection, because some libraries read their settings when they are imported.
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    for name in [name for name in os.environ if name.startswith(PREFIXES)]:
        patch.delenv(name)
    for name, value in TELEMETRY_OFF.items():
        patch.setenv(name, value)
    config.pluginmanager.import_plugin("support.fixtures")


@pytest.fixture(scope="session", autouse=True)
def empty_home(tmp_path_factory):
    """Hide ~/.dbt and ~/.datahubenv, but keep the cache, so that downloads are not repeated."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", cache)
        patch.setenv("HOME", str(home))
        patch.setenv("USERPROFILE", str(home))
        yield home


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def new_store_env(request):
    """Runs a test on each kind of case store. Each call gives the variables of an empty one."""
    from support.stores import shared_env

    server = request.getfixturevalue("postgres") if request.param == "postgres" else None
    return lambda: shared_env(server) if server else {}


@pytest.fixture
def store_env(new_store_env):
    return new_store_env()
