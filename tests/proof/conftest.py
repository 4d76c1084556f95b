import pytest

from support.shop import Shop


@pytest.fixture(scope="session")
def built_shop(tmp_path_factory):
    return Shop.build(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def shop(built_shop, tmp_path):
    return Shop(built_shop.dbt.copy(tmp_path / "shop"))
