"""What every catalog does. Whatever a server answers from an index is polled for."""

import time

import pytest
from datahub.metadata import schema_classes as m

from rootcase.connectors.datahub import changes
from rootcase.connectors.datahub.changes import create_once, millis, stamp, upsert

LAG_SECONDS = 45


def settles(read, expected):
    deadline = time.monotonic() + LAG_SECONDS
    while read() != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    assert read() == expected


def one(catalog, urn, aspect):
    return catalog.read([urn], aspect).get(urn)


def column(entity, name):
    return f"urn:li:schemaField:({entity},{name})"


def field(name):
    return m.SchemaFieldClass(name, m.SchemaFieldDataTypeClass(m.NumberTypeClass()), "int")


def schema(*columns):
    platform = "urn:li:dataPlatform:postgres"
    return m.SchemaMetadataClass("t", platform, 0, "", m.OtherSchemaClass(""), [field(c) for c in columns])


def lineage(*datasets, columns=None):
    return m.UpstreamLineageClass([m.UpstreamClass(dataset, "COPY") for dataset in datasets], columns)


def copied(source, target):
    return [m.FineGrainedLineageClass("FIELD_SET", "FIELD", [source], [target])]


def incident(asset, state):
    status = m.IncidentStatusClass(state, stamp())
    return m.IncidentInfoClass(type="SQL", entities=[asset], status=status, created=stamp())


def test_the_last_upsert_is_read_at_once(catalog, names):
    table, last = names.dataset("t"), schema("größe", "金額")
    catalog.emit([upsert(table, schema("old")), upsert(table, last)])

    assert catalog.read([table], m.SchemaMetadataClass) == {table: last}


def test_a_read_spans_types_and_batches_and_leaves_out_what_is_not_there(catalog, names):
    there = [names.urn("chart", "c"), *(names.dataset(n) for n in range(120))]
    catalog.emit([upsert(urn, m.StatusClass(removed=False)) for urn in there])
    asked = [*there, names.dataset("absent"), "model.shop.orders", "urn:li:dataset:(cut"]

    assert catalog.read(asked, m.StatusClass).keys() == set(there)
    assert catalog.read(asked, m.SchemaMetadataClass) == {}
    assert catalog.read([], m.StatusClass) == {}


def test_a_replayed_create_does_not_reopen_an_incident(catalog, names):
    urn, table = names.urn("incident", "i"), names.dataset("t")
    catalog.emit([create_once(urn, incident(table, state)) for state in ("ACTIVE", "RESOLVED")])
    assert one(catalog, urn, m.IncidentInfoClass).status.state == "ACTIVE"

    catalog.emit([upsert(urn, incident(table, "RESOLVED"))])
    catalog.emit([create_once(urn, incident(table, "ACTIVE")), upsert(table, schema("a"))])
    assert one(catalog, urn, m.IncidentInfoClass).status.state == "RESOLVED"
    assert one(catalog, table, m.SchemaMetadataClass) == schema("a")


@pytest.mark.parametrize(
    ("shared", "entry"),
    [
        (changes.TAGS, lambda by: m.TagAssociationClass("urn:li:tag:a/b~c", attribution=by)),
        (changes.OWNERS, lambda by: m.OwnerClass("urn:li:corpGroup:finance", "DATAOWNER", attribution=by)),
        (changes.TERMS, lambda by: m.GlossaryTermAssociationClass("urn:li:glossaryTerm:n", attribution=by)),
    ],
    ids=["tags", "owners", "terms"],
)
def test_each_source_patches_only_its_own_entries(catalog, names, shared, entry):
    table, first, second = names.dataset("t"), names.urn("incident", 1), names.urn("incident", 2)

    def sources():
        entries = getattr(one(catalog, table, shared.aspect), shared.field)
        return sorted(each.attribution.source if each.attribution else "" for each in entries)

    stamped = {"auditStamp": changes.stamp()} if shared is changes.TERMS else {}
    catalog.emit([upsert(table, shared.aspect([entry(None)], **stamped))])
    for source in (first, second):
        wanted = [entry(changes.attribution(source))]
        catalog.emit(changes.set_entries(table, shared, None, source, wanted) * 2)
    assert sources() == ["", first, second]

    catalog.emit(changes.set_entries(table, shared, one(catalog, table, shared.aspect), first, []) * 2)
    assert sources() == ["", second]


def test_a_property_is_defined_and_set_in_one_call(catalog, names):
    table, urn = names.dataset("t"), names.urn("structuredProperty", "count")
    definition = m.StructuredPropertyDefinitionClass(
        qualifiedName=urn.rpartition(":")[2],
        valueType="urn:li:dataType:datahub.number",
        entityTypes=["urn:li:entityType:datahub.dataset"],
    )
    for count in (1.0, 2.0):
        patch = changes.patch(
            table, changes.PROPERTIES, remove=[], add=[m.StructuredPropertyValueAssignmentClass(urn, [count])]
        )
        catalog.emit([create_once(urn, definition), *patch])

    (assignment,) = one(catalog, table, m.StructuredPropertiesClass).properties
    assert (assignment.propertyUrn, assignment.values) == (urn, [2.0])


def test_history_holds_each_change_with_its_time(catalog, names):
    table, before = names.dataset("t"), millis()
    for name in "abcdefghijkk":
        catalog.emit([upsert(table, schema(name))])
    versions = catalog.history(table, m.SchemaMetadataClass, 50)
    times = [at for at, _ in versions]

    assert "".join(version.fields[0].fieldPath for _, version in versions) == "kjihgfedcba"
    assert times == sorted(times, reverse=True)
    assert abs(times[-1] - before) < 300_000
    assert catalog.history(table, m.SchemaMetadataClass, 2) == versions[:2]
    assert catalog.history(names.dataset("absent"), m.SchemaMetadataClass, 2) == []


def test_a_timeseries_is_newest_first_and_takes_a_replay_once(catalog, names):
    table, now = names.dataset("t"), millis()
    profiles = [m.DatasetFieldProfileClass("größe 金額")]
    events = [m.DatasetProfileClass(now - age, rowCount=age, fieldProfiles=profiles) for age in (2, 1, 3, 1)]
    catalog.emit([upsert(table, event) for event in events])

    settles(lambda: [e.rowCount for e in catalog.timeseries(table, m.DatasetProfileClass, 50_000)], [1, 2, 3])
    assert catalog.timeseries(table, m.DatasetProfileClass, 1) == [events[1]]


def test_listings_and_edges_are_paged_to_the_end(catalog, names):
    root, tables = names.dataset("root"), sorted(names.dataset(n) for n in range(225))
    catalog.emit([upsert(table, lineage(root)) for table in tables])
    settles(lambda: [e.source for e in catalog.edges([root], ["DownstreamOf"], "incoming")], tables)
    assert len(catalog.edges(tables, ["DownstreamOf"], "outgoing")) == 225

    catalog.emit([upsert(tables[0], m.StatusClass(removed=True))])
    settles(lambda: sorted(urn for urn in catalog.urns("dataset") if names.prefix in urn), tables[1:])


def test_edges_follow_the_aspect_that_holds_them(catalog, names):
    old, new, table = (names.dataset(name) for name in ("old", "new", "t"))
    for upstream in (old, new):
        catalog.emit([upsert(table, lineage(upstream))])
        settles(lambda: [e.target for e in catalog.edges([table], ["DownstreamOf"], "outgoing")], [upstream])

    assert catalog.edges([table], ["Consumes"], "outgoing") == []
    assert catalog.edges([table], [], "outgoing") == []


@pytest.mark.parametrize("name", ["a+b c", "s3/path/[x]", "net%2C gross %28eu%29", "50%&x=?#", "Größe"])
def test_odd_urns_survive(catalog, names, name):
    source, table = names.dataset(name), names.dataset(f"{name}2")
    ends = column(source, "[version=2.0].[type=int].a+b"), column(table, name)
    catalog.emit([upsert(table, lineage(source, columns=copied(*ends)))])

    expected = [(table, "DownstreamOf", source), (ends[1], "DownstreamOf", ends[0])]
    settles(lambda: catalog.edges([source, ends[0]], ["DownstreamOf"], "incoming"), expected)
    assert catalog.edges([table, ends[1]], ["DownstreamOf"], "outgoing") == expected
    assert list(catalog.read([table], m.UpstreamLineageClass)) == [table]
    assert len(catalog.history(table, m.UpstreamLineageClass, 5)) == 1


def test_every_kind_of_edge_is_found_from_both_ends(catalog, names):
    a, b, c, d = (names.dataset(name) for name in "abcd")
    kinds = "dataJob chart dashboard mlFeature mlModel mlModelGroup assertion incident dataProcessInstance"
    job, chart, board, feature, model, group, assertion, issue, run = (names.urn(k, 1) for k in kinds.split())
    earlier, tile = names.urn("dataJob", 2), names.urn("chart", 2)
    changed = m.ChangeAuditStampsClass()
    aspects = [
        (job, m.DataJobInputOutputClass(
            inputDatasets=[a], inputDatasetEdges=[m.EdgeClass(b)], inputDatajobs=[earlier],
            outputDatasets=[c], outputDatasetEdges=[m.EdgeClass(d)],
            fineGrainedLineages=copied(column(a, "x"), column(c, "x")),
        )),
        (chart, m.ChartInfoClass("", "", changed, inputs=[c], inputEdges=[m.EdgeClass(d)])),
        (chart, m.InputFieldsClass([m.InputFieldClass(column(c, "x"), field("sum(x)"))])),
        (board, m.DashboardInfoClass(
            "", "", changed, charts=[chart], chartEdges=[m.EdgeClass(tile)],
            datasets=[a], datasetEdges=[m.EdgeClass(b)],
        )),
        (feature, m.MLFeaturePropertiesClass(sources=[c])),
        (model, m.MLModelPropertiesClass(mlFeatures=[feature], groups=[group], trainingJobs=[run])),
        (run, m.DataProcessInstanceInputClass([a], [m.EdgeClass(b)])),
        (run, m.DataProcessInstanceRelationshipsClass([], parentTemplate=job)),
        (a, m.SiblingsClass([b], True)),
        (assertion, m.AssertionInfoClass("CUSTOM", customAssertion=m.CustomAssertionInfoClass("t", a))),
        (issue, incident(a, "ACTIVE")),
    ]  # fmt: skip
    targets = {
        job: {"Consumes": [a, b], "Produces": [c, d], "DownstreamOf": [earlier]},
        column(c, "x"): {"DownstreamOf": [column(a, "x")]},
        chart: {"Consumes": [c, d], "consumesField": [column(c, "x")]},
        column(chart, "sum%28x%29"): {"DownstreamOf": [column(c, "x")]},
        board: {"Contains": [chart, tile], "Consumes": [a, b]},
        feature: {"DerivedFrom": [c]},
        model: {"Consumes": [feature], "MemberOf": [group], "TrainedBy": [run]},
        run: {"Consumes": [a], "DataProcessInstanceConsumes": [b], "InstanceOf": [job]},
        a: {"SiblingOf": [b]},
        assertion: {"Asserts": [a]},
        issue: {"IncidentOn": [a]},
    }
    expected = sorted((s, name, t) for s, named in targets.items() for name in named for t in named[name])
    _, relationships, ends = (set(part) for part in zip(*expected, strict=True))
    catalog.emit([upsert(urn, aspect) for urn, aspect in aspects])

    settles(lambda: catalog.edges(targets, relationships, "outgoing"), expected)
    assert catalog.edges(ends, relationships, "incoming") == expected
