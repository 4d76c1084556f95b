import json

import pytest
from datahub.metadata import schema_classes as models
from datahub.specific.datajob import DataJobPatchBuilder
from datahub.specific.dataset import DatasetPatchBuilder

from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub import open_catalog
from rootcase.connectors.datahub.embedded.catalog import EmbeddedCatalog
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.importing.files import MAX_BYTES
from rootcase.connectors.datahub.importing.load import import_files
from rootcase.errors import UserError
from support.catalog import aspect
from support.estate import mappings, table
from support.fake_datahub import FakeDataHub

A, B, C, D = (table(f"db.main.{name}") for name in "abcd")


def mcp(urn, name, body, change="UPSERT"):
    return {"entityUrn": urn, "changeType": change, "aspectName": name, "aspect": {"json": body}}


def lineage(source):
    return {"upstreams": [{"dataset": source, "type": "COPY"}]}


GOOD = mcp(B, "upstreamLineage", lineage(A))


@pytest.fixture
def catalog(tmp_path):
    return EmbeddedCatalog(Store(tmp_path), "PROD")


@pytest.fixture
def load(catalog, tmp_path):
    def load(*contents, encoding="utf-8"):
        paths = [tmp_path / f"{n}.json" for n in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content if isinstance(content, str) else json.dumps(content), encoding=encoding)
        return import_files(catalog, paths)

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_form_of_record_is_read_and_unknown_aspects_are_counted(catalog, load, encoding):
    as_text = mcp(C, "upstreamLineage", None) | {"aspect": {"value": json.dumps(lineage(B))}}
    aspects = [{"com.linkedin.pegasus2avro.dataset.UpstreamLineage": lineage(C)}, {"com.x.Novel": {}}]
    snapshot = {
        "proposedSnapshot": {"com.linkedin.metadata.snapshot.DatasetSnapshot": {"urn": D, "aspects": aspects}}
    }
    lines = f"{json.dumps(as_text)}\r\n{json.dumps(snapshot)}\r\n"
    imported = load([GOOD, mcp(A, "novel", {}), mcp(B, "novel", 1)], lines, [], encoding=encoding)

    assert Graph(catalog).walk([A], "downstream") == {B: 1, C: 2, D: 3}
    assert (imported.aspects, imported.skipped) == (3, {"novel": 2, "Novel": 1})


def test_the_sdks_patches_add_to_what_is_there(catalog, load):
    job = "urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,prod),load)"
    dataset = (
        DatasetPatchBuilder(B)
        .add_upstream_lineage(models.UpstreamClass(C, "COPY"))
        .add_fine_grained_lineage(mappings(B, (C, "x", "y"))[0])
        .add_tag(models.TagAssociationClass("urn:li:tag:new"))
        .remove_tag("urn:li:tag:old")
        .add_term(models.GlossaryTermAssociationClass("urn:li:glossaryTerm:t"))
        .add_owner(models.OwnerClass("urn:li:corpGroup:finance", "DATAOWNER"))
        .add_custom_property("a/b", "c")
    )
    patches = [*dataset.build(), *DataJobPatchBuilder(job).add_input_dataset(B).add_output_dataset(D).build()]
    tags = {"tags": [{"tag": "urn:li:tag:old"}, {"tag": "urn:li:tag:kept"}]}
    load([GOOD, mcp(B, "globalTags", tags)])
    records = [mcp(p.entityUrn, p.aspectName, json.loads(p.aspect.value), "PATCH") for p in patches]
    load(records)

    assert Graph(catalog).walk([D], "upstream") == {job: 1, B: 2, A: 3, C: 3}
    assert Graph(catalog).walk_columns([(C, "x")], "downstream") == {(B, "y"): 1}
    assert {t.tag for t in aspect(catalog, B, models.GlobalTagsClass).tags} == {
        "urn:li:tag:kept",
        "urn:li:tag:new",
    }
    assert aspect(catalog, B, models.DatasetPropertiesClass).customProperties == {"a/b": "c"}
    assert load(records).unchanged == len(records)


def test_importing_again_adds_nothing_to_the_history(catalog, load):
    versions = [
        mcp(B, "upstreamLineage", lineage(source)) | {"systemMetadata": {"lastObserved": at}}
        for at, source in ((1000, A), (2000, C))
    ]
    load(versions)

    assert load(versions).unchanged == 2
    assert [at for at, _ in catalog.history(B, models.UpstreamLineageClass, 9)] == [2000, 1000]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (json.dumps(GOOD)[:-9], "is cut off"),
        ("7", "neither an MCP nor an MCE"),
        ("[" * 100 + "]" * 100, "nested more than 64"),
        ("[" * 100_000, "nested more than 64"),
        (mcp("orders", "status", {}), "no URN"),
        (mcp(A + "\ud800", "status", {}), "no URN"),
        (mcp(A, "status", {"removed": "yes"}), "`status` that does not fit"),
        (mcp(A, "upstreamLineage", {}), "lacks `upstreams`"),
        (mcp(A, "status", {}) | {"aspect": {"value": "{"}}, "not valid JSON"),
        (mcp(A, "globalTags", [{"op": "add"}], "PATCH"), "patch that cannot be applied"),
        ({"proposedSnapshot": []}, "malformed snapshot"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_named_and_no_file_is_imported(catalog, load, second, message):
    second = second if isinstance(second, str) else json.dumps(second)
    with pytest.raises(UserError, match=rf"1\.json, record 2 \(line 2\) .*{message}"):
        load([GOOD], f"[{json.dumps(GOOD)},\n{second}]")

    assert list(catalog.urns("dataset")) == []


def test_a_file_that_ends_early_or_is_too_big_is_refused(catalog, load, tmp_path):
    with pytest.raises(UserError, match=r"record 1 .* may be cut off"):
        load(json.dumps([GOOD])[:-1])
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(UserError, match=r"big\.json is over the limit"):
        import_files(catalog, [tmp_path / "big.json"])


def test_an_index_stands_for_its_files(load):
    assert load([GOOD], {"files": [{"path": "0.json"}, {"path": "2.json"}]}, [GOOD]).records == 2
    with pytest.raises(UserError, match="its own folder"):
        load({"files": [{"path": "../0.json"}]})


def test_a_server_is_not_sent_an_aspect_that_the_entity_cannot_carry(tmp_path):
    path = tmp_path / "pack.json"
    path.write_text(json.dumps([mcp(urn, "status", {"removed": False}) for urn in ("urn:li:domain:d", A)]))
    with FakeDataHub() as hub:
        server = open_catalog(load_settings(tmp_path, hub.env), Store(tmp_path))
        assert import_files(server, [path], to_server=True).skipped == {"status": 1}
        assert hub.urns("dataset") == [A] and hub.urns("domain") == []
