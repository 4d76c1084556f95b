from datetime import timedelta

import pytest
from datahub.metadata import schema_classes as models
from datahub.specific.dataset import DatasetPatchBuilder

from rootcase.cases.models.case import Verdict, now
from rootcase.cases.models.finding import Check
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import is_own, stamp, upsert
from rootcase.connectors.datahub.incidents import counts
from rootcase.connectors.datahub.publishing.project import publish_project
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
from support.filed_incidents import (
    RUN,
    UI,
    edit,
    incidents_on,
    info,
    marks,
    notes,
    properties,
    status_by_hand,
)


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
