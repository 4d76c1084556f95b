from contextlib import nullcontext

import pytest

from rootcase.connectors.datahub.incidents.writeback import Ledger, file_incident
from rootcase.connectors.datahub.publishing.project import publish_project
from support.catalog import (
    SHOP,
)
from support.catalogs import KINDS, opened
from support.filed_incidents import (
    RUN,
    UI,
)


@pytest.fixture(params=KINDS)
def catalog(request, tmp_path):
    with opened(request.param, tmp_path) as (found, hub):
        publish_project(found, SHOP)
        found.hub = hub
        found.lagging = hub.lagging if hub else nullcontext
        yield found


@pytest.fixture
def file(catalog):
    """Files a case as the outbox does: only what was saved is known to the next call."""
    saved = {}

    def run(case, project=SHOP):
        ledger = Ledger(save=lambda filing: saved.update({case.id: filing.model_copy(deep=True)}))
        if case.id in saved:
            ledger.filing = saved[case.id].model_copy(deep=True)
        return file_incident(catalog, project, case, RUN, ledger, UI)

    return run
