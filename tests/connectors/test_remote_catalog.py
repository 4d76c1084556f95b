"""What only a server does: refuse, lag, fail and run ahead of the SDK."""

import logging
import math
import traceback

import pytest
from datahub.metadata import schema_classes as m

from rootcase.config.settings import load_settings
from rootcase.connectors.datahub import changes, open_catalog
from rootcase.connectors.datahub.changes import create_once, stamp, upsert
from rootcase.errors import TransientError, UserError
from support.fake_datahub import FakeDataHub

TABLE = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.orders,PROD)"
MODEL = "urn:li:dataset:(urn:li:dataPlatform:dbt,shop.orders,PROD)"
LIVE = m.StatusClass(removed=False)
FROM_MODEL = m.UpstreamLineageClass([m.UpstreamClass(MODEL, "COPY")])
CALLS = pytest.mark.parametrize(
    "call",
    [lambda c: c.emit([upsert(TABLE, LIVE)]), lambda c: c.read([TABLE, "urn:li:tag:t"], m.StatusClass)],
    ids=["write", "read"],
)


@pytest.fixture
def hub():
    with FakeDataHub() as hub:
        yield hub


@pytest.fixture
def connect(hub, tmp_path):
    return lambda **env: open_catalog(load_settings(tmp_path, hub.env | env), None)


def incident(asset):
    return m.IncidentInfoClass("SQL", [asset], m.IncidentStatusClass("ACTIVE", stamp()), stamp())


@CALLS
@pytest.mark.parametrize("token", ["", "expired-secret", "Bearer the-secret", "two\nsecret"])
def test_a_bad_token_is_the_users_to_fix(connect, call, token):
    with pytest.raises(UserError, match="DATAHUB_GMS_TOKEN") as caught:
        call(connect(DATAHUB_GMS_TOKEN=token))
    assert "secret" not in str(caught.value)


@CALLS
def test_the_token_stays_out_of_logs_and_errors(hub, connect, call, caplog):
    caplog.set_level(logging.DEBUG)
    hub.fail(403, math.inf, body={"message": f"{hub.token} may not"})
    with pytest.raises(UserError, match=r"403: \*\*\* may not") as caught:
        call(connect())
    assert hub.token not in caplog.text + "".join(traceback.format_exception(caught.value))


@CALLS
def test_a_long_retry_after_is_handed_on_and_not_waited_for(hub, connect, call):
    hub.fail(429, retry_after=3600)
    with pytest.raises(TransientError, match="429") as caught:
        call(connect())
    assert caught.value.retry_after == 3600


@pytest.mark.parametrize("status", [429, 500, 503, "drop"])
def test_a_write_whose_answer_is_lost_is_retried_and_lands_once(hub, connect, status):
    hub.fail(status, retry_after=0, applied=True)
    connect().emit([create_once("urn:li:incident:1", incident(TABLE))])
    assert (len(hub.requests), len(hub.storage.accepted)) == (2, 1)


@pytest.mark.parametrize(("status", "requests"), [(502, 3), ("hang", 1)])
def test_an_outage_is_left_to_temporal(hub, connect, tmp_path, status, requests):
    (tmp_path / "rootcase.toml").write_text("[catalog]\ntimeout_seconds = 1")
    hub.fail(status, math.inf, body="<html>Bad gateway</html>")
    with pytest.raises(TransientError):
        connect().emit([upsert(TABLE, LIVE)])
    assert len(hub.requests) == requests


@CALLS
@pytest.mark.parametrize("status", [200, 404])
def test_a_web_page_is_not_taken_for_the_api(hub, connect, call, status):
    hub.fail(status, math.inf, body="<html>Sign in</html>")
    with pytest.raises(UserError, match="DATAHUB_GMS_URL"):
        call(connect())


@pytest.mark.parametrize("url", ["127.0.0.1:8080", "http://me:secret@127.0.0.1"])
def test_a_bad_url_is_refused_without_being_shown(tmp_path, url):
    with pytest.raises(UserError, match="DATAHUB_GMS_URL is not valid") as caught:
        load_settings(tmp_path, {"DATAHUB_GMS_URL": url})
    assert url not in str(caught.value)


UNDEFINED = m.StructuredPropertyValueAssignmentClass("urn:li:structuredProperty:undefined", [1.0])
MISSPELT = upsert(TABLE, FROM_MODEL)
MISSPELT.aspect.value = MISSPELT.aspect.value.replace(b"COPY", b"KOPY")


@pytest.mark.parametrize(
    ("proposal", "reason"),
    [
        (MISSPELT, "not an enum symbol"),
        (upsert("urn:li:tag:t", FROM_MODEL), "Unknown aspect"),
        (
            upsert("urn:li:incident:1", incident("urn:li:mlModel:(urn:li:dataPlatform:x,m,PROD)")),
            "destination",
        ),
        (changes.patch(TABLE, changes.PROPERTIES, remove=[], add=[UNDEFINED])[0], "Property Definition"),
    ],
)
def test_a_refused_write_gives_the_servers_reason(hub, connect, proposal, reason):
    with pytest.raises(UserError, match=reason):
        connect().emit([upsert(MODEL, LIVE), proposal])
    assert hub.storage.accepted == []


def test_aspects_show_at_once_and_the_rest_after_the_lag(hub, connect):
    catalog = connect()

    def indexed():
        siblings = catalog.read([MODEL], m.SiblingsClass)
        summaries = catalog.read([TABLE], m.IncidentsSummaryClass)
        return [
            catalog.edges([TABLE], ["DownstreamOf"], "outgoing"),
            [*catalog.urns("dataset")],
            siblings,
            summaries,
        ]

    with hub.lagging():
        catalog.emit([upsert(TABLE, FROM_MODEL), upsert("urn:li:incident:1", incident(TABLE))])
        assert catalog.read([TABLE], m.UpstreamLineageClass) == {TABLE: FROM_MODEL}
        assert not any(indexed())
    assert all(indexed())


def test_edges_go_past_ten_thousand_or_say_that_they_cannot(hub, connect):
    hub.storage.edges[TABLE, "globalTags"] = {(TABLE, "TaggedWith", f"urn:li:tag:{n}") for n in range(10_050)}
    assert len(connect().edges([TABLE], ["TaggedWith"], "outgoing")) == 10_050

    hub.version = (1, 5)
    with pytest.raises(UserError, match="10,000"):
        connect().edges([TABLE], ["TaggedWith"], "outgoing")


def test_a_newer_servers_fields_symbols_and_types_lose_no_entry(hub, connect):
    owners = [{"owner": "urn:li:corpGroup:finance", "type": "NEW_ROLE", "new": 1}]
    fields = [
        {"fieldPath": "v", "nativeDataType": "vector", "type": {"type": {"com.linkedin.schema.New": {}}}}
    ]
    schema = {"schemaName": "t", "platform": "urn:li:dataPlatform:postgres", "version": 0, "hash": ""}
    hub.plant(TABLE, "newAspect", {"new": 1})
    hub.plant(TABLE, "status", {"removed": True, "new": 1})
    hub.plant(TABLE, "ownership", {"owners": owners})
    hub.plant(
        TABLE, "schemaMetadata", {**schema, "platformSchema": {"com.linkedin.New": {}}, "fields": fields}
    )
    catalog = connect()

    assert catalog.read([TABLE], m.StatusClass)[TABLE].removed
    assert [owner.type for owner in catalog.read([TABLE], m.OwnershipClass)[TABLE].owners] == ["NEW_ROLE"]
    assert [f.fieldPath for f in catalog.read([TABLE], m.SchemaMetadataClass)[TABLE].fields] == ["v"]
