"""The catalogs that the contract is held against, and names that no other run uses."""

import os
import uuid
from contextlib import ExitStack

import pytest

from rootcase.cases.store import open_store
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub import open_catalog
from support.fake_datahub import FakeDataHub
from support.stores import shared_env

REAL = {
    "DATAHUB_GMS_URL": os.environ.get("CONTRACT_GMS_URL", ""),
    "DATAHUB_GMS_TOKEN": os.environ.get("CONTRACT_GMS_TOKEN", ""),
}


@pytest.fixture(
    params=["embedded", "postgres", "fake", "older_fake", *(["real"] if REAL["DATAHUB_GMS_URL"] else [])]
)
def catalog(request, tmp_path):
    with ExitStack() as stack:
        env = REAL if request.param == "real" else {}
        if request.param.endswith("fake"):
            hub = FakeDataHub(
                index_lag=0.03, max_page=25, version=(1, 6) if request.param == "fake" else (1, 5)
            )
            env = stack.enter_context(hub).env
        if request.param == "postgres":
            env = shared_env(request.getfixturevalue("postgres"))
        settings = load_settings(tmp_path, env)
        yield open_catalog(settings, open_store(settings))


class Names:
    def __init__(self):
        self.prefix = f"rootcase_contract_{uuid.uuid4().hex[:12]}"

    def dataset(self, name):
        return f"urn:li:dataset:(urn:li:dataPlatform:postgres,{self.prefix}.{name},DEV)"

    def urn(self, kind, name):
        key = f"{self.prefix}_{name}"
        shapes = {
            "chart": f"(looker,{key})",
            "dashboard": f"(looker,{key})",
            "dataJob": f"(urn:li:dataFlow:(airflow,{self.prefix},DEV),{name})",
            "mlFeature": f"({self.prefix},{name})",
            "mlModel": f"(urn:li:dataPlatform:mlflow,{key},DEV)",
            "mlModelGroup": f"(urn:li:dataPlatform:mlflow,{key},DEV)",
        }
        return f"urn:li:{kind}:{shapes.get(kind, key)}"


@pytest.fixture
def names():
    return Names()
