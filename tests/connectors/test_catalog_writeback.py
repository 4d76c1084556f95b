from concurrent.futures import ThreadPoolExecutor

import pytest
from datahub.metadata import schema_classes as models
from datahub.specific.dataset import DatasetPatchBuilder

from rootcase.cases.case import AssertionResult, Promotion, Verdict
from rootcase.cases.errors import UserError
from rootcase.cases.finding import Check, Invariant
from rootcase.connectors.catalog import assertions, urns
from rootcase.connectors.catalog.proposals import stamp, upsert
from rootcase.connectors.catalog.sync import publish_project
from rootcase.connectors.catalog.writeback import file_incident, update_incident
from support.catalog import (
    CUSTOMERS,
    JOINED,
    RAW,
    REPORT,
    REVENUE,
    SHOP,
    STAGED,
    aspect,
    case_on,
    edited,
    published,
    record_writes,
    shop,
    tags,
    urn,
)

RUN = "http://127.0.0.1:8233/namespaces/default/workflows/c1"
RULE = Invariant(
    asset=RAW, rule="not_null", basis="declared", statement="Total is set.", sql="SELECT 1", columns=["Total"]
)


@pytest.fixture
def catalog(tmp_path):
    return published(tmp_path)


def incidents_on(catalog, node_id):
    return [edge.source for edge in catalog.edges([urn(node_id)], ["IncidentOn"], "incoming")]


def info(catalog, incident):
    return aspect(catalog, incident, models.IncidentInfoClass)


def marks(catalog):
    assets = (RAW, CUSTOMERS, STAGED, JOINED, REVENUE, REPORT)
    ours = {a: [t.removeprefix("rootcase:") for t in tags(catalog, a) if "rootcase:" in t] for a in assets}
    return {asset: found for asset, found in ours.items() if found}


def test_an_incident_is_filed_once_however_many_writers_race(catalog):
    case = case_on(JOINED)
    with ThreadPoolExecutor(4) as pool:
        (incident,) = set(pool.map(lambda _: file_incident(catalog, SHOP, case, RUN), range(8)))
    written = record_writes(catalog)
    file_incident(catalog, SHOP, case, RUN)
    update_incident(catalog, SHOP, case)

    assert written == []
    assert incidents_on(catalog, JOINED) == [incident]
    assert marks(catalog) == {JOINED: ["origin"], REVENUE: ["affected"], REPORT: ["affected"]}
    filed = info(catalog, incident)
    assert (filed.title, filed.priority, filed.status.state) == (f"{JOINED} broke.", 1, "ACTIVE")
    assert [urns.name_of(assignee.actor) for assignee in filed.assignees] == ["Point of sale (EU)"]
    assert filed.description.endswith(RUN)


@pytest.mark.parametrize(
    ("status", "state", "stage"),
    [
        ("acknowledged", "ACTIVE", "WORK_IN_PROGRESS"),
        ("dismissed", "RESOLVED", "NO_ACTION_REQUIRED"),
        ("resolved", "RESOLVED", "FIXED"),
    ],
)
@pytest.mark.parametrize("filed_first", [True, False])
def test_the_incident_follows_the_case_and_a_late_retry_undoes_nothing(
    catalog, status, state, stage, filed_first
):
    if filed_first:
        file_incident(catalog, SHOP, case_on(RAW), RUN)
    update_incident(catalog, SHOP, case_on(RAW, status=status))
    incident = file_incident(catalog, SHOP, case_on(RAW), RUN)

    assert (info(catalog, incident).status.state, info(catalog, incident).status.stage) == (state, stage)
    assert bool(marks(catalog)) == (state == "ACTIVE")


def test_a_dismissal_says_who_and_why(catalog):
    case = case_on(
        RAW, status="dismissed", verdict=Verdict(decision="dismiss", by="on-call", reason="Known.")
    )

    assert (
        info(catalog, file_incident(catalog, SHOP, case, None)).status.message
        == "Dismissed by on-call. Known."
    )


def test_what_a_person_resolved_is_never_reopened(catalog):
    incident = file_incident(catalog, SHOP, case_on(RAW), RUN)
    by_hand = info(catalog, incident)
    by_hand.status = models.IncidentStatusClass("RESOLVED", stamp(), message="Fixed upstream.")
    catalog.emit([upsert(incident, by_hand)])
    update_incident(catalog, SHOP, case_on(RAW, CUSTOMERS, status="acknowledged"))

    assert info(catalog, incident) == by_hand
    assert marks(catalog) == {}


def test_a_case_that_gains_causes_and_checks_updates_its_incident(catalog):
    incident = file_incident(catalog, SHOP, case_on(), RUN)
    escalated = info(catalog, incident)
    assert (escalated.title, escalated.entities) == ("Unexplained failure of totals_match", [urn(REVENUE)])
    escalated.priority = 0
    catalog.emit([upsert(incident, escalated)])

    case = case_on(CUSTOMERS)
    case.checks.append(Check(id="test.shop.second", kind="test", name="second", assets=[JOINED]))
    update_incident(catalog, SHOP, case)

    updated = info(catalog, incident)
    assert (incidents_on(catalog, CUSTOMERS), incidents_on(catalog, REVENUE)) == ([incident], [])
    assert "- second" in updated.description
    assert updated.description.endswith(RUN)
    assert (updated.priority, updated.created) == (0, escalated.created)
    assert (marks(catalog)[CUSTOMERS], marks(catalog)[REVENUE]) == (["origin"], ["affected"])


def test_closing_keeps_the_tags_of_other_incidents_and_of_people(catalog):
    by_hand = DatasetPatchBuilder(urn(STAGED)).add_tag(models.TagAssociationClass(urns.AFFECTED_TAG))
    catalog.emit(by_hand.build())
    file_incident(catalog, SHOP, case_on(RAW), None)
    file_incident(catalog, SHOP, case_on(REVENUE, id="c2"), None)
    update_incident(catalog, SHOP, case_on(RAW, status="resolved"))

    assert marks(catalog) == {STAGED: ["affected"], REVENUE: ["origin"], REPORT: ["affected"]}
    assert tags(catalog, RAW) == ["dbt:raw"]


def test_tags_come_off_after_the_origin_has_left_the_project(catalog):
    incident = file_incident(catalog, SHOP, case_on(RAW), None)
    later = shop(edited(STAGED, parents=()), without=[RAW])
    publish_project(catalog, later)
    assert marks(catalog)[STAGED] == ["affected"]

    update_incident(catalog, later, case_on(RAW, status="resolved"))
    assert marks(catalog) == {}
    assert incidents_on(catalog, RAW) == [incident]


def test_a_check_on_no_asset_is_filed_on_the_project(catalog):
    case = case_on(checks=[Check(id="test.shop.bare", kind="test", name="bare", assets=[])])

    assert info(catalog, file_incident(catalog, SHOP, case, None)).entities == [
        urns.project_urn(SHOP, "PROD")
    ]


def test_warehouse_text_stays_text(catalog):
    case = case_on(RAW)
    case.causes[0].summary = "![x](y) <b>\n# big " + "long " * 100
    filed = info(catalog, file_incident(catalog, SHOP, case, None))

    assert r"!\[x\](y) \<b\> \# big" in filed.description
    assert len(filed.title) == 200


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
    with pytest.raises(UserError, match="no longer in the dbt project"):
        assertions.register(catalog, shop(without=[RAW]), RULE, "c1")


def test_each_run_is_one_event_and_an_error_is_not_a_failure(catalog):
    assertion = assertions.register(catalog, SHOP, RULE, "c1")
    promotion = Promotion(urn=assertion, case_id="c1", invariant=RULE, suite="{}")
    runs = {
        "r1": AssertionResult(urn=assertion, passed=True, violations=0),
        "r2": AssertionResult(urn=assertion, passed=False, violations=4),
        "r3": AssertionResult(urn=assertion, passed=False, error="No such table."),
    }
    for run_id in ("r1", "r2", "r2", "r3", "r3"):
        assertions.report(catalog, SHOP, promotion, runs[run_id], run_id)

    events = catalog.timeseries(assertion, models.AssertionRunEventClass, 10)
    assert [(e.runId, e.result.type, e.result.unexpectedCount) for e in events] == [
        ("r3", "ERROR", None),
        ("r2", "FAILURE", 4),
        ("r1", "SUCCESS", 0),
    ]
    assert {event.asserteeUrn for event in events} == {urn(RAW)}
