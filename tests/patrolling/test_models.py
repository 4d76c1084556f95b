"""The walk from production models, and the three detectors that read it."""

from pathlib import Path

import duckdb
import pytest
from datahub.metadata import schema_classes as models

from rootcase.cases.models.alarm import Alarm
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub.changes import stamp
from rootcase.connectors.datahub.importing.load import import_files
from rootcase.connectors.datahub.publishing.project import publish_project
from rootcase.connectors.datahub.urns import asset_urn, column_urn
from rootcase.patrolling.detection import look
from rootcase.patrolling.detectors import schema_drift
from rootcase.patrolling.readers.production import in_production
from rootcase.scenarios.benchmark import patrol
from support.catalog import shop
from support.catalogs import KINDS, opened
from support.metadata import NOW, Estate, ms

FEAST = Path(__file__).parents[3] / "shared/datahub/feast/feast_repository_mces_golden.json"
RAW, CLEAN, WIDE, SIDE = (
    f"urn:li:dataset:(urn:li:dataPlatform:snowflake,db.ml.{name},PROD)"
    for name in ("raw", "clean", "wide", "side")
)
FRAUD, RISK, CONTROL = (f"urn:li:mlModel:(urn:li:dataPlatform:mlflow,{n},PROD)" for n in ("f", "r", "c"))
SPEND, REGION = "urn:li:mlFeature:(user,spend)", "urn:li:mlFeature:(place,region)"
OWNED = models.OwnershipClass([models.OwnerClass("urn:li:corpuser:ml", "DATAOWNER")])


def tags(*names):
    return models.GlobalTagsClass([models.TagAssociationClass(f"urn:li:tag:{name}") for name in names])


class World(Estate):
    """raw.amount > clean.amt > wide.spend feeds two models, and side.region the control."""

    def __init__(self, folder, catalog):
        self.folder, self.catalog = folder, catalog
        for table, columns in {
            RAW: "id amount note",
            CLEAN: "id amt",
            WIDE: "id spend",
            SIDE: "region",
        }.items():
            self.columns(table, columns, 100)
            self.put(table, OWNED)
        self.lineage(CLEAN, amt=[(RAW, "amount")])
        self.lineage(WIDE, spend=[(CLEAN, "amt")])
        self.put(SPEND, models.MLFeaturePropertiesClass(sources=[WIDE]))
        self.put(REGION, models.MLFeaturePropertiesClass(sources=[SIDE]))
        for model, feature in ((FRAUD, SPEND), (RISK, SPEND), (CONTROL, REGION)):
            self.put(model, models.MLModelPropertiesClass(mlFeatures=[feature], date=ms(50)))

    def columns(self, table, columns, hours_ago=1):
        kind = models.SchemaFieldDataTypeClass(models.NullTypeClass())
        pairs = (column.partition(":") for column in columns.split())
        fields = [models.SchemaFieldClass(name, kind, native or "INT") for name, _, native in pairs]
        raw = models.OtherSchemaClass("")
        self.put(
            table, models.SchemaMetadataClass("s", "urn:li:dataPlatform:x", 0, "", raw, fields), hours_ago
        )

    def look(self):
        settings = load_settings(self.folder, {})
        return look(settings, Store(settings.home), self.catalog, None, at=NOW)

    def found(self):
        return [(a.kind, a.origin, a.column, [r.model for r in a.models]) for a in self.look().alarms]


@pytest.fixture
def world(tmp_path, request):
    with opened(getattr(request, "param", "embedded"), tmp_path) as (catalog, _):
        yield World(tmp_path, catalog)


@pytest.mark.parametrize("world", KINDS, indirect=True)
def test_each_break_is_one_alarm_for_all_its_models_until_it_is_mended(world):
    world.put(CLEAN, tags("Certified"), 100)
    world.columns(RAW, "id amount_usd note")
    world.assertion("urn:li:assertion:a", CLEAN, "id", passed=[9], failed=[5, 2])
    world.put(CLEAN, tags("gold"))
    world.put(WIDE, models.OwnershipClass([]))

    alarms = world.look().alarms

    assert [(alarm.kind, alarm.origin) for alarm in alarms] == [
        ("renamed_column", RAW),
        ("lost_certification", CLEAN),
        ("failed_assertion", CLEAN),
        ("no_owner", WIDE),
    ]
    assert all([reach.model for reach in alarm.models] == [FRAUD, RISK] for alarm in alarms)
    assert (alarms[0].column, alarms[0].renamed_to) == ("amount", "amount_usd")
    assert alarms[0].models[0].path == [RAW, CLEAN, WIDE, SPEND, FRAUD]

    world.columns(RAW, "id amount note", 0)
    world.results("urn:li:assertion:a", CLEAN, passed=[1], failed=[])
    world.put(CLEAN, tags("certified"))
    world.put(WIDE, OWNED)
    mended = world.look()
    assert not mended.alarms
    assert all(map(mended.cleared, alarms))


@pytest.mark.parametrize(
    ("columns", "kind"),
    [
        ("id amount", None),
        ("ID AMOUNT:BIGINT note", None),
        ("id [version=2.0].[type=int].amount note", None),
        ("id amount:VARCHAR note", "retyped_column"),
        ("id note", "dropped_column"),
        ("id note loaded:TIMESTAMP", "dropped_column"),
        ("id value note", "renamed_column"),
    ],
)
def test_only_a_change_to_a_column_that_is_read_alarms(world, columns, kind):
    world.columns(RAW, columns)

    assert world.found() == ([(kind, RAW, "amount", [FRAUD, RISK])] if kind else [])


def test_a_model_trained_after_a_retyping_is_not_threatened(world):
    world.columns(RAW, "id amount:VARCHAR note", 10)
    world.put(RISK, models.MLModelPropertiesClass(mlFeatures=[SPEND], date=ms(5)))

    assert world.found() == [("retyped_column", RAW, "amount", [FRAUD])]


def test_a_loss_is_filed_where_it_began_through_a_cycle_with_no_column_lineage(world):
    for table, parents in {WIDE: [CLEAN], CLEAN: [RAW, WIDE]}.items():
        world.put(table, models.UpstreamLineageClass([models.UpstreamClass(p, "COPY") for p in parents]))
    for table in (RAW, CLEAN, WIDE):
        world.columns(table, "id spend", 60)
        world.columns(table, "id")

    assert world.found() == [("dropped_column", RAW, "spend", [FRAUD, RISK])]


def test_the_column_that_lineage_names_comes_before_the_name_of_the_feature(world):
    world.put(REGION, models.MLFeaturePropertiesClass(sources=[column_urn(RAW, "note")]))
    world.columns(RAW, "id amount")

    assert world.found() == [("dropped_column", RAW, "note", [CONTROL])]


def test_a_computed_feature_is_unchecked_and_no_alarm(world):
    computed = "urn:li:mlFeature:(user,spend_log)"
    world.put(computed, models.MLFeaturePropertiesClass(sources=[WIDE]))
    world.put(FRAUD, models.MLModelPropertiesClass(mlFeatures=[SPEND, computed]))

    report = world.look()

    assert not report.alarms
    assert [gap.origin for gap in report.unchecked if gap.column == "spend_log"] == [WIDE]


def test_one_import_shows_a_loss_a_retyping_and_a_revocation_and_their_mending_is_no_change(world):
    table = SIDE.replace("side", "users")
    types = {"age": "CONTINUOUS", "plan": "TEXT", "tenure": "COUNT", "age_log": "CONTINUOUS", "id": None}
    features = [f"urn:li:mlFeature:(users,{name})" for name in types]
    for feature, kind in zip(features, types.values(), strict=True):
        world.put(feature, models.MLFeaturePropertiesClass(sources=[table], dataType=kind))
    world.put(CONTROL, models.MLModelPropertiesClass(mlFeatures=features, date=ms(50)))
    world.columns(table, "id age:TEXT plan:TEXT", 2)
    world.put(table, OWNED)
    world.put(table, tags("CertificationRevoked"))
    world.put(RAW, tags("NotCertified"))

    assert set(map(str, world.found())) == {
        str((kind, table, column, [CONTROL]))
        for kind, column in (
            ("retyped_column", "age"),
            ("dropped_column", "tenure"),
            ("lost_certification", None),
        )
    }

    world.columns(table, "id age plan:TEXT tenure")
    world.put(table, tags("Certified"))
    assert not world.found()


def test_a_feast_entity_is_not_taken_for_a_renamed_column(world):
    key, view = (
        "urn:li:mlPrimaryKey:(place,driver)",
        "urn:li:mlFeatureTable:(urn:li:dataPlatform:feast,place)",
    )
    world.put(key, models.MLPrimaryKeyPropertiesClass([SIDE]))
    world.put(view, models.MLFeatureTablePropertiesClass(mlFeatures=[REGION], mlPrimaryKeys=[key]))
    world.columns(SIDE, "region driver_id")

    assert not world.found()


def test_what_mlflow_logged_is_held_against_its_table_and_cannot_drift_itself(world):
    run, logged = "urn:li:dataProcessInstance:train", RAW.replace("snowflake", "mlflow")
    world.put(run, models.DataProcessInstanceInputClass([], inputEdges=[models.EdgeClass(logged)]))
    world.put(CONTROL, models.MLModelPropertiesClass(trainingJobs=[run]))
    world.put(logged, models.UpstreamLineageClass([models.UpstreamClass(RAW, "COPY")]))
    world.columns(logged, "other:string", 2)
    world.columns(logged, "id:long amount:double")
    assert not world.found()

    world.columns(logged, "id:long amount:double device:string", 0)
    assert world.found() == [("dropped_column", RAW, "device", [CONTROL])]


def test_a_model_with_no_features_depends_on_what_its_run_read(world):
    run = "urn:li:dataProcessInstance:train"
    world.put(run, models.DataProcessInstanceInputClass([SIDE]))
    world.put(CONTROL, models.MLModelPropertiesClass(trainingJobs=[run]))
    world.columns(SIDE, "other:TEXT")

    assert world.found() == [("dropped_column", SIDE, "region", [CONTROL])]


def test_siblings_and_case_variants_are_one_table_and_a_removed_one_ends_the_walk(world):
    twin = SIDE.replace("snowflake", "dbt")
    world.put(REGION, models.MLFeaturePropertiesClass(sources=[SIDE.replace("db.ml.side", "DB.ML.SIDE")]))
    world.put(twin, models.SiblingsClass([SIDE], True))
    world.assertion("urn:li:assertion:a", SIDE, failed=[1])
    world.put(RAW, models.OwnershipClass([]))
    world.put(CLEAN, models.StatusClass(removed=True))

    assert world.found() == [("failed_assertion", twin, None, [CONTROL])]


def test_a_drift_is_one_alarm_at_its_highest_column_for_the_models_trained_before_it(world):
    for table, column in ((RAW, "amount"), (WIDE, "spend"), (RAW, "note")):
        for hours_ago, heights in ((60, [900, 100]), (10, [100, 900]), (1, [100, 900])):
            field = models.DatasetFieldProfileClass(
                column, histogram=models.HistogramClass(["0", "5", "9"], heights)
            )
            world.put(
                table,
                models.DatasetProfileClass(ms(hours_ago) + len(column), rowCount=1000, fieldProfiles=[field]),
            )
    world.put(RISK, models.MLModelPropertiesClass(mlFeatures=[SPEND], date=ms(5)))

    assert world.found() == [("skew", RAW, "amount", [FRAUD])]
    assert any(gap.origin == SIDE and "no profile" in gap.reason for gap in world.look().unchecked)


def test_a_stale_table_is_one_alarm_with_its_models_though_its_assertion_fails_too(world):
    world.sla(RAW, 1, written=[6])
    world.results("urn:li:assertion:fresh", RAW, failed=[1])

    assert world.found() == [("stale_table", RAW, None, [FRAUD, RISK])]
    assert world.look().alarms[0].detector == "freshness"


@pytest.mark.parametrize(("message", "alarms"), [("", 0), ("Got 3 results", 1)])
def test_a_test_that_dbt_skipped_is_no_alarm(world, message, alarms):
    world.assertion(urn := "urn:li:assertion:a", RAW, passed=[5])
    result = models.AssertionResultClass("FAILURE", nativeResults={"message": message})
    world.put(urn, models.AssertionRunEventClass(ms(1), "run", RAW, "COMPLETE", urn, result))
    assert len(world.found()) == alarms


def test_which_models_are_in_production(world):
    def model(name, *aspects, env="PROD", **properties):
        urn = f"urn:li:mlModel:(urn:li:dataPlatform:mlflow,{name},{env})"
        for aspect in (models.MLModelPropertiesClass(**properties), *aspects):
            world.put(urn, aspect)
        return urn

    def deployment(status):
        urn = f"urn:li:mlModelDeployment:(urn:li:dataPlatform:sagemaker,{status},PROD)"
        world.put(urn, models.MLModelDeploymentPropertiesClass(status=status))
        return [urn]

    group = ["urn:li:mlModelGroup:(urn:li:dataPlatform:mlflow,g,PROD)"]
    champion = models.VersionPropertiesClass(
        "urn:li:versionSet:(v,mlModel)",
        models.VersionTagClass("1"),
        "1",
        [models.VersionTagClass("champion")],
    )

    def version(number):
        return models.VersionPropertiesClass("urn:li:versionSet:(u,mlModel)", champion.version, number)

    live = [
        model("unmarked_2", tags("mlflow_none"), version("02")),
        model("staged", tags("mlflow_production"), groups=group),
        model("aliased", tags("mlflow_none"), champion),
        model("served", deployments=deployment("IN_SERVICE")),
        model("plain"),
    ]
    idle = [
        model("unmarked_1", tags("mlflow_none"), version("01")),
        model("superseded", groups=group),
        model("staging", tags("mlflow_staging")),
        model("stopped", deployments=deployment("OUT_OF_SERVICE")),
        model("deprecated", models.DeprecationClass(True, "", stamp().actor)),
        model("trial", env="DEV"),
    ]

    assert in_production(world.catalog, live + idle) == sorted(live)


def test_it_says_when_no_model_is_in_production(world):
    for model in (FRAUD, RISK, CONTROL):
        world.put(model, tags("mlflow_archived"))

    assert "3 ML models, and none is in production" in world.look().notes[0]


@pytest.mark.skipif(not FEAST.exists(), reason="DataHub's Feast sample is not beside the repository")
def test_feast_patrols_alone_and_under_a_model(tmp_path):
    with opened("embedded", tmp_path) as (catalog, _):
        import_files(catalog, [FEAST])
        settings = load_settings(tmp_path, {})
        alone = look(settings, Store(settings.home), catalog, None, at=NOW)
        world = World(tmp_path, catalog)
        world.put(FRAUD, models.MLModelPropertiesClass(mlFeatures=list(catalog.urns("mlFeature"))))
        used = world.look()

    assert "no ML model" in alone.notes[0]
    assert not alone.alarms and not used.alarms
    assert any("driver_stats_with_string" in gap.reason for gap in used.unchecked)


@pytest.mark.parametrize(("column", "broken"), [("amount BIGINT", 0), ("amount TEXT", 1), ("other INT", 1)])
def test_the_invariant_of_a_retyping_runs_in_the_warehouse(column, broken):
    class Table:
        id = label = sql = "raw"
        relation = property(lambda self: self)

    figures = {"family": "integer", "was": "INT"}
    alarm = Alarm(
        detector="schema_drift",
        origin=RAW,
        column="Amount",
        kind="retyped_column",
        summary="",
        figures=figures,
    )
    with duckdb.connect() as db:
        db.execute(f"CREATE TABLE raw ({column})")

        assert len(db.execute(schema_drift.invariant(alarm, Table()).sql).fetchall()) == broken


def test_the_benchmark_finds_its_breaks_and_reads_each_table_once(tmp_path):
    figures = patrol.run(tmp_path, (12,) * 4, models=4, breaks=2, passes=1).figures

    assert figures["alarms"] == 8
    assert figures["shared_upstreams"] > 0
    assert figures["most_reads_of_one_aspect"] == 1


def test_a_source_of_the_dbt_project_gets_its_invariant_though_the_warehouse_is_out_of_reach(world):
    project, settings = shop(), load_settings(world.folder, {})
    publish_project(world.catalog, project)
    source = next(node for node in project.nodes.values() if node.label == "raw.orders")
    table = asset_urn(source, "PROD")
    world.put(REGION, models.MLFeaturePropertiesClass(sources=[table]))
    world.columns(table, "id region", 60)
    world.columns(table, "id")

    report = look(settings, Store(settings.home), world.catalog, project, at=NOW)

    [drift] = [alarm for alarm in report.alarms if alarm.detector == "schema_drift"]
    assert (drift.node, drift.invariant.asset, drift.invariant.columns) == (source.id, source.id, ["region"])
    assert not report.cleared(Alarm(detector="freshness", origin=table, summary=""))
