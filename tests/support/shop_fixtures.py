"""The web shop of `shop.py`, for the tests of the engine and of remedies."""

import pytest

from rootcase.proof.baseline.recorder import record_baseline
from rootcase.warehouse.dbt.results import load_run
from support.once import built_once
from support.projects import DbtProject
from support.shop import Shop


@pytest.fixture(scope="session")
def built_shop(tmp_path_factory):
    return Shop(DbtProject(built_once(tmp_path_factory, "proof-shop", Shop.build)))


@pytest.fixture
def shop(built_shop, tmp_path):
    return Shop(built_shop.dbt.copy(tmp_path / "shop"))


@pytest.fixture(scope="session")
def shop_with_baseline(built_shop, tmp_path_factory):
    shop = Shop(built_shop.dbt.copy(tmp_path_factory.mktemp("learned")))
    with shop.dbt.session() as session:
        record_baseline(session, load_run(session.project), shop.baseline)
    return shop


@pytest.fixture
def learned_shop(shop_with_baseline, tmp_path):
    return Shop(shop_with_baseline.dbt.copy(tmp_path / "shop"))
