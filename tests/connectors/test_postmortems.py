import json

import pytest
from datahub.metadata import schema_classes as models

from rootcase.cases.models.case import Verdict, now
from rootcase.cases.models.proposal import Proposal
from rootcase.cases.models.refusal import Refusal
from rootcase.cases.models.remedy import Remedy
from rootcase.connectors.datahub.changes import upsert
from rootcase.connectors.datahub.postmortems import text as postmortem_text
from rootcase.connectors.datahub.postmortems.documents import (
    DIGEST,
    RECORD,
    file_postmortem,
    linked,
    read,
    search,
)
from rootcase.connectors.guard import gate
from support.catalogs import KINDS, opened
from support.sample_case import sample_case, sample_cause

PAYMENTS = "urn:li:dataset:(urn:li:dataPlatform:dbt,shop.raw.payments,PROD)"
Document = models.DocumentInfoClass


@pytest.fixture(params=KINDS)
def catalog(request, tmp_path):
    with opened(request.param, tmp_path) as (catalog, _):
        catalog.emit([upsert(PAYMENTS, models.DatasetPropertiesClass(name="payments"))])
        yield catalog


@pytest.fixture
def case():
    return sample_case(causes=[sample_cause(asset=PAYMENTS)], incident_urn="urn:li:incident:rootcase-x")


def file(catalog, case):
    return file_postmortem(catalog, None, gate.outbound(case, "catalog"))


def stored(catalog, urn):
    return catalog.read([urn], Document)[urn]


def edit(catalog, urn, change):
    document = stored(catalog, urn)
    change(document)
    catalog.emit([upsert(urn, document)])


def retext(old, new):
    def change(document):
        assert old in document.contents.text
        document.contents.text = document.contents.text.replace(old, new)

    return change


def forge(**fields):
    """With a digest to match, as anyone who reads our source can make."""

    def change(document):
        record = json.dumps(json.loads(document.customProperties[RECORD]) | fields)
        own, _ = postmortem_text.split(document.contents.text)
        document.customProperties |= {RECORD: record, DIGEST: postmortem_text.digest(record, own)}

    return change


def test_a_document_is_published_linked_and_revised_only_when_the_case_changes(catalog, case):
    urn = file(catalog, case)
    assert file(catalog, case) == urn and len(catalog.history(urn, Document, 9)) == 1
    document = stored(catalog, urn)
    assert document.status.state == "PUBLISHED" and linked(catalog, [PAYMENTS]) == [urn]
    assert document.customProperties["rootcase.incident"] == case.incident_urn
    assert "## Next time\n\n1. Look for duplicate rows in shop.raw.payments" in document.contents.text
    assert "order-in-sample" not in str(document)

    case.status = "acknowledged"
    case.verdict = Verdict(decision="acknowledge", by="ops", reason="<b>Told</b> jo@example.com")
    file(catalog, case)
    case.remedies = [Remedy(id="backfill", kind="backfill", cause="", title="Load it again")]
    ran = {"status": "applied", "decided_by": "ops", "recheck": "The check passes now."}
    case.proposals = [Proposal(id="p", kind="remedy", summary="", subject="backfill", **ran)]
    file(catalog, case)
    case.status = "resolved"
    file(catalog, case)

    [past] = search(catalog)
    assert (past.version, past.status, past.probes[0].kind) == (4, "resolved", "duplicates")
    text = stored(catalog, urn).contents.text
    assert "Load it again. Applied, decided by ops. The check passes now." in text and "Resolved" in text
    assert "<b>" not in text and "jo@example.com" not in str(stored(catalog, urn))


def test_search_goes_by_asset_and_words(catalog, case):
    file(catalog, case)
    file(catalog, sample_case(id="later", causes=[sample_cause(summary="Tips came twice.")]))

    def found(**query):
        return [past.case_id for past in search(catalog, **query)]

    assert found() == ["later", case.id] and found(limit=1) == ["later"]
    assert found(assets=[PAYMENTS]) == [case.id] and found(assets=["model.shop.other"]) == []
    assert found(assets=["model.shop.revenue"], text="TWICE tips") == ["later"]


def test_what_people_write_survives_a_revision(catalog, case):
    urn = file(catalog, case)
    edit(catalog, urn, retext("## Notes", "## Notes\n\nAsk the vendor."))
    edit(catalog, urn, retext("\n- ", "\n* "))
    assert [past.urn for past in search(catalog)] == [urn]
    edit(catalog, urn, retext("Awaited.", "We think it is the export."))
    assert read(catalog, [urn]).skipped == {urn: "was edited outside its Notes"}

    case.status = "resolved"
    file(catalog, case)
    _, notes = postmortem_text.split(stored(catalog, urn).contents.text)
    assert notes == "Ask the vendor.\n\nWe think it is the export."
    assert search(catalog)[0].version == 2


PROBE = {"kind": "nulls", "asset": "a"}
BROKEN = {
    "sql": forge(probes=[PROBE | {"sql": "drop table orders"}]),
    "unknown kind": forge(probes=[PROBE | {"kind": "run"}]),
    "many probes": forge(probes=[PROBE] * 9),
    "escape codes": forge(title="\x1b[2J"),
    "loose type": forge(version="2"),
    "no time zone": forge(opened_at="2026-01-01T00:00:00"),
    "copy": forge(urn="urn:li:document:rootcase-other"),
    "huge": retext("## Notes", "## Notes\n" + "x" * 250_001),
    "deep": lambda document: document.customProperties.update({RECORD: "[" * 100_000}),
    "no record": lambda document: document.customProperties.clear(),
}


@pytest.mark.parametrize("catalog", ["embedded"], indirect=True)
@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_document_is_skipped_with_a_reason(catalog, case, name):
    urn = file(catalog, case)
    edit(catalog, urn, forge())
    assert read(catalog, [urn]).found
    edit(catalog, urn, BROKEN[name])
    shelf = read(catalog, [urn])
    assert (shelf.found, list(shelf.skipped)) == ([], [urn])


def test_an_unpublished_document_stays_out_of_memory(catalog, case):
    urn = file(catalog, case)
    edit(catalog, urn, lambda document: setattr(document.status, "state", "UNPUBLISHED"))
    case.status = "resolved"
    file(catalog, case)
    assert search(catalog) == [] and not read(catalog, [urn]).skipped


def test_a_withheld_write_up_leaves_no_column_check_or_recipe(catalog, case):
    case.refusals = [Refusal(asset=PAYMENTS, tags=["pii"], reason="Marked.", at=now())]
    written = str(stored(catalog, file(catalog, case))).replace("\\", "")
    assert not any(secret in written for secret in ("payment_id", "totals_match", "duplicate"))
    assert search(catalog)[0].probes == []
