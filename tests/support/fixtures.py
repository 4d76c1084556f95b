"""The projects and the Temporal server that all folders of tests share. A folder may have its own `shop`."""

import pytest

from rootcase.worker import connect
from support.once import built_once
from support.orders import build_orders
from support.projects import DbtProject
from support.temporal import build_shop, dev_server, settings_for


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def healthy_shop(tmp_path_factory):
    return DbtProject(built_once(tmp_path_factory, "workflows-shop", build_shop))


@pytest.fixture
def shop(healthy_shop, tmp_path):
    return healthy_shop.copy(tmp_path / "shop")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for all tests. Each project has its own task queue on it."""
    with dev_server(tmp_path_factory.mktemp("temporal")) as running:
        yield running


@pytest.fixture
def settings(shop, server):
    return settings_for(shop, server.address)


@pytest.fixture(scope="session")
def healthy_orders(tmp_path_factory):
    return DbtProject(built_once(tmp_path_factory, "workflows-orders", build_orders))


@pytest.fixture
def orders(healthy_orders, tmp_path):
    return healthy_orders.copy(tmp_path / "orders")


@pytest.fixture
async def responder_on_orders(orders, server):
    async with connect(settings_for(orders, server.address)) as responder:
        yield responder
