"""A write-back that the server refuses or breaks off."""

from itertools import count

import pytest
from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.incidents import counts
from rootcase.connectors.datahub.incidents.writeback import file_incident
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
    urn,
)
from support.catalogs import opened
from support.fake_datahub.policies import ADMIN, EDITOR
from support.filed_incidents import RUN, info, marks, notes, properties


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
