"""Small builders of URNs and lineage, for tests of the catalog's graph."""

from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub.changes import upsert

LIVE, REMOVED = models.StatusClass(removed=False), models.StatusClass(removed=True)


def table(name, platform="snowflake"):
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},PROD)"


def field(urn, path):
    return f"urn:li:schemaField:({urn},{path})"


def mappings(target, *columns):
    """Each column is (source URN, source path, target path)."""
    return [
        models.FineGrainedLineageClass("FIELD_SET", "FIELD", [field(urn, path)], [field(target, own)])
        for urn, path, own in columns
    ]


def reads(target, *sources, columns=()):
    named = dict.fromkeys([*sources, *(urn for urn, _, _ in columns)])
    upstreams = [models.UpstreamClass(urn, "TRANSFORMED") for urn in named]
    return target, models.UpstreamLineageClass(upstreams, mappings(target, *columns))


def schema(urn, *paths):
    text = models.SchemaFieldDataTypeClass(models.StringTypeClass())
    fields = [models.SchemaFieldClass(path, text, "text") for path in paths]
    raw = models.OtherSchemaClass("")
    return urn, models.SchemaMetadataClass("s", "urn:li:dataPlatform:snowflake", 0, "", raw, fields)


def chart(urn, *inputs):
    return urn, models.ChartInfoClass("Chart", "", models.ChangeAuditStampsClass(), inputs=list(inputs))


def dashboard(urn, *charts):
    return urn, models.DashboardInfoClass("Weekly", "", models.ChangeAuditStampsClass(), charts=list(charts))


def fill(catalog, *aspects):
    catalog.emit([upsert(urn, aspect) for urn, aspect in aspects])
    return catalog
