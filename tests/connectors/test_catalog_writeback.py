from contextlib import nullcontext
from datetime import timedelta
from itertools import count

import pytest
from datahub.metadata import schema_classes as models
from datahub.specific.dataset import DatasetPatchBuilder

from rootcase.cases.models.case import Verdict, now
from rootcase.cases.models.finding import Check
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import is_own, stamp, upsert
from rootcase.connectors.datahub.incidents import counts
from rootcase.connectors.datahub.incidents.writeback import Ledger, file_incident
from rootcase.connectors.datahub.publishing.project import publish_project
from rootcase.errors import TransientError, UserError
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
    record_writes,
    shop,
    tags,
    urn,
)
from support.catalogs import KINDS, opened
from support.fake_datahub.policies import ADMIN, EDITOR

RUN = "http://127.0.0.1:8233/namespaces/default/workflows/c1"
UI = "https://datahub.example"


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


def edit(catalog, incident, **fields):
    edited_info = info(catalog, incident)
    for name, value in fields.items():
        setattr(edited_info, name, value)
    catalog.emit([upsert(incident, edited_info)])
    return edited_info


def status_by_hand(state, stage, message=None):
    return models.IncidentStatusClass(
        state, models.AuditStampClass(1, "urn:li:corpuser:on-call"), stage, message
    )


def notes(catalog):
    found = aspect(catalog, urn(REPORT), models.InstitutionalMemoryClass)
    return sorted(link.description for link in found.elements) if found else []


def properties(catalog, node_id):
    found = aspect(catalog, urn(node_id), models.StructuredPropertiesClass)
    return {each.propertyUrn: each.values for each in found.properties} if found else {}


def incidents_on(catalog, node_id):
    return [edge.source for edge in catalog.edges([urn(node_id)], ["IncidentOn"], "incoming")]


def info(catalog, incident):
    return aspect(catalog, incident, models.IncidentInfoClass)


def marks(catalog):
    assets = (RAW, CUSTOMERS, STAGED, JOINED, REVENUE, REPORT)
    ours = {a: [t.removeprefix("rootcase:") for t in tags(catalog, a) if "rootcase:" in t] for a in assets}
    return {asset: found for asset, found in ours.items() if found}


def test_an_incident_is_filed_once(catalog, file):
    case = case_on(JOINED)
    first = record_writes(catalog)
    incident = file(case)
    written = record_writes(catalog)
    file(case)

    assert all(is_own({"event": proposal.to_obj()}) for proposal in first)
    assert notes(catalog) == [f"Known issue: {JOINED} broke."]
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
    catalog, file, status, state, stage, filed_first
):
    if filed_first:
        file(case_on(RAW))
    file(case_on(RAW, status=status))
    incident = file(case_on(RAW))

    assert (info(catalog, incident).status.state, info(catalog, incident).status.stage) == (state, stage)
    assert bool(marks(catalog)) == (state == "ACTIVE")


def test_a_dismissal_says_who_and_why(catalog, file):
    case = case_on(
        RAW, status="dismissed", verdict=Verdict(decision="dismiss", by="on-call", reason="Known.")
    )

    assert info(catalog, file(case)).status.message == "Dismissed by on-call. Known."


def test_what_a_person_resolved_is_never_reopened(catalog, file):
    incident = file(case_on(RAW))
    by_hand = info(catalog, incident)
    by_hand.status = models.IncidentStatusClass("RESOLVED", stamp(), message="Fixed upstream.")
    catalog.emit([upsert(incident, by_hand)])
    file(case_on(RAW, CUSTOMERS, status="acknowledged"))

    assert info(catalog, incident) == by_hand
    assert marks(catalog) == {}


def test_a_case_that_gains_causes_and_checks_updates_its_incident(catalog, file):
    incident = file(case_on())
    escalated = info(catalog, incident)
    assert (escalated.title, escalated.entities) == ("Unexplained failure of totals_match", [urn(REVENUE)])
    escalated.priority = 0
    catalog.emit([upsert(incident, escalated)])

    case = case_on(CUSTOMERS)
    case.checks.append(Check(id="test.shop.second", kind="test", name="second", assets=[JOINED]))
    file(case)

    updated = info(catalog, incident)
    assert (incidents_on(catalog, CUSTOMERS), incidents_on(catalog, REVENUE)) == ([incident], [])
    assert "- second" in updated.description
    assert updated.description.endswith(RUN)
    assert (updated.priority, updated.created) == (0, escalated.created)
    assert (marks(catalog)[CUSTOMERS], marks(catalog)[REVENUE]) == (["origin"], ["affected"])


def test_closing_keeps_the_tags_of_other_incidents_and_of_people(catalog, file):
    by_hand = DatasetPatchBuilder(urn(STAGED)).add_tag(models.TagAssociationClass(urns.AFFECTED_TAG))
    catalog.emit(by_hand.build())
    file(case_on(RAW))
    file(case_on(REVENUE, id="c2"))
    file(case_on(RAW, status="resolved"))

    assert marks(catalog) == {STAGED: ["affected"], REVENUE: ["origin"], REPORT: ["affected"]}
    assert tags(catalog, RAW) == ["dbt:raw"]


def strip_attribution(catalog, node_id):
    """As dbt ingestion does. test_dbt_ingestion.py runs the real one."""
    names = {entry.tag for entry in aspect(catalog, urn(node_id), models.GlobalTagsClass).tags}
    bare = [models.TagAssociationClass(name) for name in sorted(names)]
    catalog.emit([upsert(urn(node_id), models.GlobalTagsClass(bare))])


def test_a_tag_that_lost_its_source_goes_with_the_last_of_its_incidents(catalog, file):
    file(case_on(RAW))
    file(case_on(RAW, id="c2"))
    strip_attribution(catalog, STAGED)

    file(case_on(RAW, status="resolved"))
    assert marks(catalog)[STAGED] == ["affected"]
    file(case_on(RAW, id="c2", status="resolved"))
    assert marks(catalog) == {}


@pytest.mark.parametrize("person_first", [True, False])
def test_a_persons_tag_stays_though_ours_was_merged_into_it(catalog, file, person_first):
    by_hand = DatasetPatchBuilder(urn(STAGED)).add_tag(models.TagAssociationClass(urns.AFFECTED_TAG)).build()
    catalog.emit(by_hand if person_first else [])
    file(case_on(RAW))
    catalog.emit([] if person_first else by_hand)
    strip_attribution(catalog, STAGED)

    file(case_on(RAW, status="resolved"))
    assert marks(catalog) == {STAGED: ["affected"]}


def test_tags_come_off_after_the_origin_has_left_the_project(catalog, file):
    incident = file(case_on(RAW))
    later = shop(edited(STAGED, parents=()), without=[RAW])
    publish_project(catalog, later)
    assert marks(catalog)[STAGED] == ["affected"]

    file(case_on(RAW, status="resolved"), later)
    assert marks(catalog) == {}
    assert incidents_on(catalog, RAW) == [incident]


def test_a_check_on_no_asset_is_filed_on_the_project(catalog, file):
    case = case_on(checks=[Check(id="test.shop.bare", kind="test", name="bare", assets=[])])

    assert info(catalog, file(case)).entities == [urns.project_urn(SHOP, "PROD")]


def test_warehouse_text_stays_text(catalog, file):
    case = case_on(RAW)
    case.causes[0].summary = "![x](y) <b>\n# big " + "long " * 100
    filed = info(catalog, file(case))

    assert r"!\[x\](y) \<b\> \# big" in filed.description
    assert len(filed.title) == 200


def test_what_a_person_edited_stands_while_the_rest_is_revised(catalog, file):
    incident = file(case_on())
    chosen = [models.IncidentAssigneeClass("urn:li:corpuser:on-call", stamp(now() - timedelta(1)))]
    looking = status_by_hand("ACTIVE", "INVESTIGATION", "Asked the vendor.")
    by_hand = edit(
        catalog, incident, title="Mine", description="Notes", priority=3, assignees=chosen, status=looking
    )

    file(case_on(RAW, column="Total", status="acknowledged"))
    by_hand.entities, by_hand.type = [urn(RAW)], "FIELD"
    assert info(catalog, incident) == by_hand
    assert notes(catalog) == ["Known issue: Mine"]

    file(case_on(RAW, status="resolved"))
    closed = info(catalog, incident)
    assert (closed.title, closed.status.stage, closed.status.message) == (
        "Mine",
        "FIXED",
        "Asked the vendor.",
    )

    reopened = edit(catalog, incident, status=status_by_hand("ACTIVE", "TRIAGE"))
    file(case_on(RAW, status="resolved"))
    assert info(catalog, incident) == reopened


def test_each_incident_takes_off_only_its_own_note_even_when_the_index_lags(catalog, file):
    links = [models.InstitutionalMemoryMetadataClass(UI, name, stamp()) for name in ("Runbook", "Wiki")]
    catalog.emit([upsert(urn(REPORT), models.InstitutionalMemoryClass(links))])
    with catalog.lagging():
        file(case_on(RAW))
        file(case_on(CUSTOMERS, id="c2"))
        file(case_on(RAW, status="dismissed"))
        assert notes(catalog) == [f"Known issue: {CUSTOMERS} broke.", "Runbook", "Wiki"]
        file(case_on(CUSTOMERS, id="c2", status="resolved"))

    assert (notes(catalog), marks(catalog)) == (["Runbook", "Wiki"], {})


def test_the_count_is_right_under_retries_and_lag_and_follows_a_moved_incident(catalog, file):
    days = [now().replace(2026, 3, day) for day in (3, 1, 2)]
    with catalog.lagging():
        for number in (0, 1, 1, 2, 0):
            file(case_on(RAW, id=f"c{number}", opened_at=days[number]))
    found = properties(catalog, RAW)
    assert (found[counts.COUNT], found[counts.LAST_DATE]) == ([3], ["2026-03-03"])
    assert found[counts.LAST_LINK][0].startswith(f"{UI}/dataset/urn%3Ali%3Adataset")

    file(case_on(CUSTOMERS, id="c0", opened_at=days[0]))
    found = properties(catalog, RAW)
    assert (found[counts.COUNT], found[counts.LAST_DATE]) == ([2], ["2026-03-02"])
    assert properties(catalog, CUSTOMERS)[counts.COUNT] == [1]


def test_a_server_older_than_1_6_takes_the_count(tmp_path):
    with opened("server", tmp_path) as (catalog, hub):
        hub.version = (1, 5)
        publish_project(catalog, SHOP)
        file_incident(catalog, SHOP, case_on(RAW), RUN)
        assert properties(catalog, RAW)[counts.COUNT] == [1]


def test_the_editor_role_is_told_which_policy_it_lacks(tmp_path):
    with opened("server", tmp_path) as (catalog, hub):
        hub.rights = EDITOR
        publish_project(catalog, SHOP)
        with pytest.raises(UserError, match=r"403.*urn:li:incident") as caught:
            file_incident(catalog, SHOP, case_on(RAW), RUN)
        assert "Edit Entity on all resources" in caught.value.fix


@pytest.mark.parametrize("catalog", ["server"], indirect=True)
@pytest.mark.parametrize("error", [UserError, TransientError])
@pytest.mark.parametrize("failing", ["globalTags", "institutionalMemory", "structuredProperties"])
def test_tags_notes_and_counts_do_not_wait_for_each_other(catalog, file, failing, error):
    def landed():
        return {
            "globalTags": bool(marks(catalog)),
            "institutionalMemory": bool(notes(catalog)),
            "structuredProperties": bool(properties(catalog, RAW)),
        }

    def refusing(proposals):
        if any(each.aspectName == failing for each in proposals):
            raise error("Not this one.")
        emit(proposals)

    emit, catalog.emit = catalog.emit, refusing
    with pytest.raises(error, match="Not this one"):
        file(case_on(RAW))
    assert [name for name, there in landed().items() if not there] == [failing]

    catalog.emit = emit
    file(case_on(RAW))
    assert all(landed().values())


@pytest.mark.parametrize("catalog", ["server"], indirect=True)
def test_an_asset_that_is_refused_holds_up_no_other_and_is_not_forgotten(catalog, file):
    limited = ADMIN._replace(outside=frozenset({urn(CUSTOMERS)}))
    catalog.hub.rights = limited
    with pytest.raises(UserError, match=r"403.*customers"):
        file(case_on(RAW, CUSTOMERS))
    assert marks(catalog).keys() == {RAW, STAGED, JOINED, REVENUE, REPORT}
    assert properties(catalog, RAW)[counts.COUNT] == [1]

    catalog.hub.rights = ADMIN
    file(case_on(RAW, CUSTOMERS))
    catalog.hub.rights = limited
    with pytest.raises(UserError, match=r"403.*customers"):
        file(case_on(RAW, CUSTOMERS, status="resolved"))
    assert (marks(catalog), notes(catalog)) == ({CUSTOMERS: ["origin"]}, [])

    catalog.hub.rights = ADMIN
    file(case_on(RAW, CUSTOMERS, status="resolved"))
    assert marks(catalog) == {}


@pytest.mark.parametrize("catalog", ["server"], indirect=True)
def test_a_refused_definition_holds_up_no_tag_and_a_stored_one_is_not_written_again(catalog, file):
    no_tags = ADMIN._replace(edit_entity=ADMIN.edit_entity - {"tag"})
    catalog.hub.rights = no_tags
    with pytest.raises(UserError, match=r"403.*urn:li:tag"):
        file(case_on(RAW))
    assert marks(catalog)[RAW] == ["origin"]

    catalog.hub.rights = ADMIN
    file(case_on(RAW))
    assert aspect(catalog, urns.ORIGIN_TAG, models.TagPropertiesClass)

    catalog.hub.rights = no_tags._replace(manage_structured_properties=False)
    file(case_on(RAW, id="c2"))
    assert properties(catalog, RAW)[counts.COUNT] == [2]


class Crash(Exception):
    pass


@pytest.mark.parametrize("catalog", ["server"], indirect=True)
def test_a_crash_after_any_write_is_made_good(catalog, file):
    emit = catalog.emit

    def crashing(proposals):
        for proposal in proposals:
            emit([proposal])
            if (key := (proposal.entityUrn, proposal.aspectName)) not in crashed:
                crashed.add(key)
                raise Crash

    catalog.emit = crashing
    for case in (case_on(), case_on(RAW, status="acknowledged"), case_on(RAW, status="resolved")):
        crashed = set()
        for attempt in count():
            try:
                incident = file(case)
                break
            except Crash:
                assert attempt < 30
        assert attempt > 1

    filed = info(catalog, incident)
    assert (filed.title, filed.status.stage) == (f"{RAW} broke.", "FIXED")
    assert (marks(catalog), notes(catalog), properties(catalog, REVENUE)) == ({}, [], {})
    assert properties(catalog, RAW)[counts.COUNT] == [1]


def test_a_case_of_urns_needs_no_project_and_nothing_is_written_to_an_unknown_one(catalog, file):
    ghost = "urn:li:dataset:(urn:li:dataPlatform:snowflake,not.there,PROD)"
    check = Check(id="urn:li:assertion:a1", kind="assertion", name="a1", assets=[urn(REVENUE)])
    written = record_writes(catalog)
    filed = info(catalog, file(case_on(urn(JOINED), ghost, checks=[check]), None))

    assert (filed.entities, filed.source.sourceUrn) == ([urn(JOINED)], check.id)
    assert marks(catalog)[REPORT] == ["affected"]
    assert ghost not in {proposal.entityUrn for proposal in written}


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("missing_rows", "VOLUME"),
        ("dropped", "DATA_SCHEMA"),
        ("failed_job", "OPERATIONAL"),
        ("scale", "FIELD"),
    ],
)
@pytest.mark.parametrize("catalog", ["embedded"], indirect=True)
def test_the_type_follows_the_cause(catalog, file, kind, expected):
    case = case_on(RAW, column="Total")
    case.causes[0].kind = kind

    assert info(catalog, file(case)).type == expected
