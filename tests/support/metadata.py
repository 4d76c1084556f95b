"""A small catalog with no dbt project: raw > load job > staged > report, and other > report."""

from datetime import UTC, datetime, timedelta

from datahub.metadata import schema_classes as models

from rootcase.cases.store import Store
from rootcase.connectors.datahub.changes import stamp, upsert
from rootcase.connectors.datahub.embedded.catalog import EmbeddedCatalog
from rootcase.connectors.datahub.facts import describe_assertion, gather
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.urns import column_urn
from rootcase.proof.metadata.causes import explain

NOW = datetime.now(UTC).replace(microsecond=0)
RAW, STAGED, OTHER, REPORT = (
    f"urn:li:dataset:(urn:li:dataPlatform:snowflake,db.{name},PROD)"
    for name in ("raw", "staged", "other", "report")
)
LOAD = "urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,prod),load)"
ALARM = "urn:li:assertion:alarm"


def ms(hours_ago):
    return int((NOW - timedelta(hours=hours_ago)).timestamp() * 1000)


class Estate:
    def __init__(self, home, catalog=None):
        self.catalog = catalog or EmbeddedCatalog(Store(home), "PROD")
        for dataset in (RAW, STAGED, OTHER, REPORT):
            self.schema(dataset, 1000, "id", "total", "note")
        self.put(LOAD, models.DataJobInputOutputClass([RAW], [STAGED]))
        self.lineage(STAGED, total=[(RAW, "total"), (RAW, "never")], note=[(RAW, "note")])
        self.lineage(REPORT, total=[(STAGED, "total")], note=[(STAGED, "note")], id=[(OTHER, "id")])
        self.assertion(ALARM, REPORT, "total", passed=[24])

    def put(self, urn, aspect, hours_ago=0):
        proposal = upsert(urn, aspect)
        proposal.systemMetadata = models.SystemMetadataClass(lastObserved=ms(hours_ago))
        self.catalog.emit([proposal])

    def schema(self, dataset, hours_ago, *columns, **typed):
        """`typed` gives a column DataHub's class and the native type. The others are text."""
        fields = [
            models.SchemaFieldClass(column, models.SchemaFieldDataTypeClass(kind()), native)
            for column, (kind, native) in (
                dict.fromkeys(columns, (models.StringTypeClass, "text")) | typed
            ).items()
        ]
        platform, raw = "urn:li:dataPlatform:snowflake", models.OtherSchemaClass("")
        self.put(dataset, models.SchemaMetadataClass("s", platform, 0, "", raw, fields), hours_ago)

    def lineage(self, dataset, **columns):
        parents = sorted({parent for sources in columns.values() for parent, _ in sources})
        mappings = [
            models.FineGrainedLineageClass(
                "FIELD_SET", "FIELD", [column_urn(*source) for source in sources], [column_urn(dataset, name)]
            )
            for name, sources in columns.items()
        ]
        upstreams = [models.UpstreamClass(parent, "TRANSFORMED") for parent in parents]
        self.put(dataset, models.UpstreamLineageClass(upstreams, mappings))

    def assertion(self, urn, dataset, column=None, passed=(), failed=()):
        custom = models.CustomAssertionInfoClass("x", dataset, column and column_urn(dataset, column))
        self.put(urn, models.AssertionInfoClass("CUSTOM", customAssertion=custom))
        self.results(urn, dataset, passed, failed)

    def results(self, urn, dataset, passed=(), failed=()):
        for verdict, times in (("SUCCESS", passed), ("FAILURE", failed)):
            for at in times:
                result = models.AssertionResultClass(verdict)
                self.put(
                    urn, models.AssertionRunEventClass(ms(at), f"r{at}", dataset, "COMPLETE", urn, result)
                )

    def run(self, hours_ago, verdict):
        urn = f"urn:li:dataProcessInstance:run{hours_ago}"
        started = stamp()
        started.time = ms(hours_ago)
        self.put(urn, models.DataProcessInstancePropertiesClass("run", started))
        self.put(urn, models.DataProcessInstanceRelationshipsClass([], LOAD))
        result = models.DataProcessInstanceRunResultClass(verdict, "airflow")
        self.put(urn, models.DataProcessInstanceRunEventClass(ms(hours_ago), "COMPLETE", result=result))
        return urn

    def sla(self, dataset, hours, written=(), counts=None):
        every = models.FixedIntervalScheduleClass("HOUR", hours)
        schedule = models.FreshnessAssertionScheduleClass("FIXED_INTERVAL", fixedInterval=every)
        fresh = models.FreshnessAssertionInfoClass("DATASET_CHANGE", dataset, schedule)
        self.put("urn:li:assertion:fresh", models.AssertionInfoClass("FRESHNESS", freshnessAssertion=fresh))
        for at in written:
            self.put(dataset, models.OperationClass(ms(at), "INSERT", ms(at)))
        for at, rows in (counts or {}).items():
            self.put(dataset, models.DatasetProfileClass(ms(at), rowCount=rows))

    def findings(self, checks):
        graph = Graph(self.catalog)
        return explain([(check, gather(graph, check)) for check in checks])

    def finding(self, alarm=ALARM):
        (found,) = self.findings([describe_assertion(self.catalog, None, alarm, REPORT, NOW)])
        return found
