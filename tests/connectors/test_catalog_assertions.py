"""A promoted invariant as an assertion in the catalog, and its runs."""

from datetime import timedelta

import pytest
from datahub.metadata import schema_classes as models

from rootcase.cases.models.case import AssertionResult, Promotion, now
from rootcase.cases.models.finding import Invariant
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.incidents import assertions
from rootcase.connectors.datahub.publishing.project import publish_project
from rootcase.errors import UserError
from support.catalog import (
    RAW,
    SHOP,
    aspect,
    urn,
)
from support.catalogs import KINDS, opened
from support.fake_datahub.policies import ADMIN

RULE = Invariant(
    asset=RAW, rule="not_null", basis="declared", statement="Total is set.", sql="SELECT 1", columns=["Total"]
)


@pytest.fixture(params=KINDS)
def catalog(request, tmp_path):
    with opened(request.param, tmp_path) as (found, _):
        publish_project(found, SHOP)
        yield found


def test_an_invariant_is_one_assertion_that_can_be_retired_and_restored(catalog):
    assertion = assertions.register(catalog, SHOP, RULE, "c1")
    custom = aspect(catalog, assertion, models.AssertionInfoClass).customAssertion
    assert (custom.entity, custom.field) == (urn(RAW), urns.column_urn(urn(RAW), "Total"))

    assertions.retire(catalog, assertion)
    assert aspect(catalog, assertion, models.StatusClass).removed

    assert assertions.register(catalog, SHOP, RULE, "c2") == assertion
    assert not aspect(catalog, assertion, models.StatusClass).removed
    assert [edge.source for edge in catalog.edges([urn(RAW)], ["Asserts"], "incoming")] == [assertion]


def test_an_invariant_on_a_deleted_asset_is_refused(catalog):
    with pytest.raises(UserError, match="The catalog does not have"):
        assertions.register(catalog, SHOP, RULE.model_copy(update={"asset": "model.shop.gone"}), "c1")


def test_each_run_is_one_event_and_an_error_is_not_a_failure(catalog):
    assertion = assertions.register(catalog, SHOP, RULE, "c1")
    promotion = Promotion(urn=assertion, case_id="c1", invariant=RULE, suite="{}")
    runs = {
        "r1": AssertionResult(urn=assertion, passed=True, violations=0),
        "r2": AssertionResult(urn=assertion, passed=False, violations=4),
        "r3": AssertionResult(urn=assertion, passed=False, error="No such table."),
    }
    start = now()
    for run_id in ("r1", "r2", "r2", "r3", "r3"):
        assertions.report(catalog, promotion, runs[run_id], run_id, start + timedelta(seconds=int(run_id[1])))

    events = catalog.timeseries(assertion, models.AssertionRunEventClass, 10)
    assert [(e.runId, e.result.type, e.result.unexpectedCount) for e in events] == [
        ("r3", "ERROR", None),
        ("r2", "FAILURE", 4),
        ("r1", "SUCCESS", 0),
    ]
    assert {event.asserteeUrn for event in events} == {urn(RAW)}


@pytest.mark.parametrize("write", ["register", "report", "retire"])
def test_an_assertion_takes_the_right_to_edit_its_dataset_and_the_error_says_so(tmp_path, write):
    with opened("server", tmp_path) as (catalog, hub):
        publish_project(catalog, SHOP)
        known = assertions.register(catalog, SHOP, RULE, "c1")
        promotion = Promotion(urn=known, case_id="c1", invariant=RULE, suite="{}")
        passed = AssertionResult(urn=known, passed=True)
        attempt = {
            "register": lambda: assertions.register(catalog, SHOP, RULE, "c1", f"{known}-2"),
            "report": lambda: assertions.report(catalog, promotion, passed, "r1", now()),
            "retire": lambda: assertions.retire(catalog, known),
        }[write]
        hub.rights = ADMIN._replace(outside=frozenset({urn(RAW)}))
        with pytest.raises(UserError, match="Requires the Edit Assertions privilege") as caught:
            attempt()
        assert "Edit Entity on all resources" in caught.value.fix

        hub.rights = ADMIN
        attempt()
