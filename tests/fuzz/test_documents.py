"""What arrives from outside the project: events, catalog files, post-mortems, recordings and questions."""

import json
from importlib.resources import files

import pytest
from datahub.metadata import schema_classes as models

from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub.changes import upsert
from rootcase.connectors.datahub.embedded.catalog import EmbeddedCatalog
from rootcase.connectors.datahub.importing.load import import_files
from rootcase.connectors.datahub.postmortems import documents
from rootcase.connectors.datahub.postmortems import text as postmortem_text
from rootcase.connectors.guard import gate
from rootcase.console import recording
from rootcase.console.ask.models import MAX_QUESTION, Question
from rootcase.console.ask.service import Asker
from rootcase.errors import UserError
from rootcase.starter.server.webhooks import envelopes as webhook_envelopes
from rootcase.starter.server.webhooks import recording as webhook_record
from support.catalog import RAW, case_on, published
from support.events import TABLE, assertion_run, change_log, run_completed
from support.fuzzing import Unjudged, fuzz, mutated, reworded
from support.sample_case import sample_case

OTHER = TABLE.replace("orders", "payments")
FIELD = f"urn:li:schemaField:({TABLE},id)"
STAMP = {"time": 1, "actor": "urn:li:corpuser:a"}
COLUMN = {
    "fieldPath": "id",
    "nativeDataType": "int",
    "type": {"type": {"com.linkedin.schema.NumberType": {}}},
}
SCHEMA = {
    "schemaName": "s",
    "platform": "urn:li:dataPlatform:snowflake",
    "version": 0,
    "hash": "",
    "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
    "fields": [COLUMN],
}
OPERATION = {"timestampMillis": 5, "lastUpdatedTimestamp": 5, "operationType": "INSERT"}


@pytest.fixture
def store(tmp_path):
    store = Store(load_settings(tmp_path, {}).home)
    with store.read():  # One connection for all the rounds.
        yield store


@pytest.fixture
def catalog(store):
    return EmbeddedCatalog(store, "PROD")


def test_webhook_envelopes(store, catalog):
    status = {"status": {"state": "RESOLVED", "stage": "FIXED", "lastUpdated": STAMP}}
    job = {"runResult": "FAILURE", "attempt": 1, "dataJobUrn": "urn:li:dataJob:(urn:li:dataFlow:(a,b,c),d)"}
    envelopes = [
        *assertion_run("FAILURE", "run-1"),
        change_log(TABLE, "schemaMetadata", SCHEMA, previous=SCHEMA | {"fields": []}),
        change_log(TABLE, "operation", OPERATION),
        change_log("urn:li:incident:rootcase-a-b", "incidentInfo", status),
        run_completed("urn:li:dataProcessInstance:a", job, 5),
    ]

    def make(rng):
        envelope = json.loads(json.dumps(rng.choice(envelopes)))
        if (aspect := envelope["event"].get("aspect")) and rng.random() < 0.5:
            aspect["value"] = json.dumps(mutated(rng, json.loads(aspect["value"])))
            return envelope
        return mutated(rng, envelope)

    def check(envelope):
        delivery = webhook_envelopes.read(json.dumps(envelope).encode())
        if delivery.event:
            json.dumps(vars(delivery.event), ensure_ascii=False).encode()
        webhook_record.record(store, catalog, delivery.changes)
        for change in delivery.changes:
            if (kind := models.ASPECT_NAME_MAP[change.name]).ASPECT_TYPE == "timeseries":
                catalog.timeseries(change.urn, kind, 1)
            else:
                catalog.read([change.urn], kind)

    fuzz(make, check, 200)


def test_catalog_files_are_imported_whole_or_not_at_all(tmp_path, store, catalog):
    def mcp(name, body, change="UPSERT"):
        return {"entityUrn": TABLE, "changeType": change, "aspectName": name, "aspect": {"json": body}}

    edge = {"dataset": OTHER, "type": "COPY", "auditStamp": STAMP}
    mapping = {
        "upstreamType": "FIELD_SET",
        "downstreamType": "FIELD",
        "upstreams": [FIELD],
        "downstreams": [FIELD],
    }
    patch = [
        {"op": "add", "path": f"/upstreams/{OTHER}", "value": edge},
        {
            "op": "add",
            "path": f"/fineGrainedLineages/NONE/{FIELD}/NONE/{FIELD}",
            "value": {"confidenceScore": 1},
        },
    ]
    tags = {"arrayPrimaryKeys": {"tags": ["tag"]}, "patch": [{"op": "remove", "path": "/tags/urn:li:tag:a"}]}
    owners = {"com.linkedin.common.Ownership": {"owners": [{"owner": STAMP["actor"], "type": "NONE"}]}}
    records = [
        mcp("upstreamLineage", {"upstreams": [edge], "fineGrainedLineages": [mapping]}),
        mcp("upstreamLineage", patch, "PATCH"),
        mcp("globalTags", tags, "PATCH"),
        mcp("schemaMetadata", SCHEMA) | {"systemMetadata": {"lastObserved": 5}},
        mcp("operation", OPERATION | {"messageId": "a"}),
        mcp("datasetProperties", {"name": "orders", "customProperties": {"a": "b"}}),
        {"proposedSnapshot": {"com.linkedin.DatasetSnapshot": {"urn": TABLE, "aspects": [owners]}}},
        {"files": [{"path": "file.json"}]},
    ]

    def make(rng):
        record = rng.choice(records)
        return reworded(rng, json.dumps(record)) if rng.random() < 0.2 else json.dumps([mutated(rng, record)])

    def check(text):
        (tmp_path / "file.json").write_text(text, encoding="utf-8", errors="surrogatepass")
        with store.read() as connection:
            before = connection.execute("SELECT * FROM aspects").fetchall()
            try:
                import_files(catalog, [tmp_path / "file.json"])
            except UserError:
                assert connection.execute("SELECT * FROM aspects").fetchall() == before
                raise
        for kind in (models.UpstreamLineageClass, models.SchemaMetadataClass, models.OwnershipClass):
            catalog.read([TABLE], kind)

    fuzz(make, check, 200)


def test_an_edited_postmortem_is_read_or_skipped_and_keeps_its_notes(catalog):
    case = gate.outbound(sample_case(incident_urn="urn:li:incident:rootcase-x"), "catalog")
    urn = documents.file_postmortem(catalog, None, case)
    filed = catalog.read([urn], models.DocumentInfoClass)[urn]
    own, record = filed.contents.text, filed.customProperties[documents.RECORD]

    def make(rng):
        if rng.random() < 0.3:
            return record, reworded(rng, own)
        return json.dumps(mutated(rng, json.loads(record))), own

    def check(given):
        digest = postmortem_text.digest(given[0], postmortem_text.split(own)[0])
        filed.customProperties |= {documents.RECORD: given[0], documents.DIGEST: digest}
        filed.contents.text = given[1] + "\nAsk the loader's team."
        catalog.emit([upsert(urn, filed)])
        shelf = documents.read(catalog, [urn])
        assert len(shelf.found) + len(shelf.skipped) == 1
        documents.file_postmortem(catalog, None, case)
        assert "Ask the loader's team." in catalog.read([urn], type(filed))[urn].contents.text

    fuzz(make, check, 60)


def test_a_recording_that_loads_can_be_served():
    shipped = json.loads(files("rootcase.console").joinpath("recordings/repeat.rootcase.json").read_bytes())

    def check(document):
        view = recording.load(json.dumps(document).encode())
        assert json.loads(view.model_dump_json())["recorded"] and not view.links

    fuzz(lambda rng: mutated(rng, shipped), check, 60)


def test_any_question_gets_an_answer(tmp_path, store):
    published(store.path.parent)
    store.add(case_on(RAW, column="total"))
    asker = Asker(load_settings(tmp_path, {}), store)
    questions = (
        "what breaks if I drop orders.total?",
        "who owns `revenue`",
        'tables tagged "daily"',
        "why is totals_match failing",
        "incidents in the last 7 days",
        "¿qué depende de orders?",
        "谁负责 revenue 表",
        f"describe {TABLE}",
    )

    def make(rng):
        context = {rng.choice(("lang", "asset", "column", "case")): reworded(rng, "de")[:35]}
        return {"text": reworded(rng, rng.choice(questions))[:MAX_QUESTION], **context}

    def check(given):
        if "\ud83d" in "".join(given.values()):
            raise Unjudged  # A Question cannot hold half a character.
        assert json.loads(asker.ask(Question(**given)).model_dump_json())["answer"]

    fuzz(make, check, 100)
