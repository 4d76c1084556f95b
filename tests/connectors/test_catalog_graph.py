import pytest
from datahub.metadata import schema_classes as models

from rootcase.cases.store import Store
from rootcase.connectors.datahub.changes import stamp
from rootcase.connectors.datahub.context.gather import fetch_context
from rootcase.connectors.datahub.embedded.catalog import EmbeddedCatalog
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.errors import UserError
from support.catalog import RAW, SHOP, STAGED, case_on
from support.estate import LIVE, REMOVED, chart, dashboard, field, fill, mappings, reads, schema, table

A, B, C, D = (table(f"db.main.{name}") for name in "abcd")
JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,prod),load)"
CHART, BOARD = "urn:li:chart:(looker,1)", "urn:li:dashboard:(looker,2)"
V2 = "[version=2.0].[type=struct].Pay.[type=int].Total"


@pytest.fixture
def catalog(tmp_path):
    return EmbeddedCatalog(Store(tmp_path), "PROD")


@pytest.fixture
def graph(catalog):
    return lambda *aspects, project=None: Graph(fill(catalog, *aspects), project)


def test_lineage_crosses_jobs_charts_dashboards_and_ml(graph):
    feature, run = "urn:li:mlFeature:(orders,total)", "urn:li:dataProcessInstance:7"
    model, group = (
        f"urn:li:{kind}:(urn:li:dataPlatform:mlflow,m,PROD)" for kind in ("mlModel", "mlModelGroup")
    )
    found = graph(
        (JOB, models.DataJobInputOutputClass([A], [], outputDatasetEdges=[models.EdgeClass(B)])),
        (run, models.DataProcessInstanceInputClass([A])),
        chart(CHART, B),
        dashboard(BOARD, CHART),
        (feature, models.MLFeaturePropertiesClass(sources=[B])),
        (model, models.MLModelPropertiesClass(mlFeatures=[feature], groups=[group])),
    )

    assert found.walk([A], "downstream") == {JOB: 1, B: 2, CHART: 3, feature: 3, BOARD: 4, model: 4, group: 5}
    assert found.walk([A], "downstream", 2) == {JOB: 1, B: 2}
    assert found.walk([group], "upstream") == {model: 1, feature: 2, B: 3, JOB: 4, A: 5}


@pytest.mark.parametrize("paired", [True, False])
def test_siblings_are_one_asset_and_no_hop(graph, paired):
    model = table("team.DB.main.b", "dbt")
    pairing = (B, models.SiblingsClass([model], False)) if paired else reads(B, model)
    found = graph(reads(model, A), pairing, reads(C, B))

    assert found.members(B) == [model, B]
    assert found.walk([A], "downstream") == {model: 1, C: 2}
    assert found.walk([B], "upstream") == {A: 1}


def test_a_table_of_the_same_name_in_another_schema_is_no_sibling(graph):
    model = table("db.marts.a", "dbt")
    assert graph(reads(model, A)).walk([A], "downstream") == {model: 1}


def test_cycles_end_and_removed_assets_end_the_path(graph):
    found = graph(reads(A, B, A), reads(B, A), reads(C, B), (C, REMOVED), reads(D, C))

    assert found.walk([A], "downstream") == {B: 1}
    assert found.walk([C], "downstream") == {D: 1}


def test_case_variants_are_one_asset_except_where_case_matters(graph):
    real, lower, upper = table("db.main.Mixed"), table("db.main.mixed"), table("DB.MAIN.MIXED")
    files = table("bucket/A", "s3"), table("bucket/a", "s3")
    found = graph(reads(real, A), reads(B, lower), reads(C, upper), reads(files[0], D), reads(files[1], D))

    assert found.walk([A], "downstream") == {real: 1, B: 2, C: 2}
    assert found.walk([C], "upstream") == {real: 1, A: 2}
    assert set(found.walk([D], "downstream")) == set(files)


def test_columns_are_followed_however_they_are_spelled(graph):
    odd = table("db.main.[x+y] %28old%29")
    found = graph(
        schema(A, V2),
        schema(odd, V2),
        reads(odd, columns=[(A, V2, V2), (A, "other", "other")]),
        reads(C, columns=[(odd, "PAY.TOTAL", "sum%28a%2Cb%29")]),
        reads(A, columns=[(C, "sum(a,b)", V2)]),
    )

    assert found.walk_columns([(A, "pay.total")], "downstream") == {(odd, "pay.total"): 1, (C, "sum(a,b)"): 2}
    assert found.walk_columns([(C, "SUM(a,b)")], "upstream") == {(odd, "pay.total"): 1, (A, "pay.total"): 2}


def test_the_projects_nodes_are_found_under_another_instance(graph):
    source, staged = table("eu.SHOP.main.orders", "dbt"), table("eu.prod.other.staged", "dbt")
    properties = models.DatasetPropertiesClass({"dbt_unique_id": STAGED})
    found = graph((source, LIVE), reads(staged, source), (staged, properties), reads(C, staged), project=SHOP)
    context = fetch_context(found.catalog, SHOP, case_on(RAW))

    assert found.resolve(RAW) == found.resolve("raw.orders") == source
    assert [(asset.id, asset.urn) for asset in context.origins] == [(RAW, source)]
    assert [asset.id for asset in context.blast_radius] == [STAGED, C]
    assert context.degraded is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a", "could mean 2 assets"),
        ("weekli", "Did you mean weekly"),
        (D, "does not know"),
        ("urn:x", "not know"),
    ],
)
def test_a_name_must_mean_one_asset(graph, text, message):
    found = graph((A, LIVE), (table("db.raw.a"), LIVE), dashboard(BOARD))

    assert (found.resolve("MAIN.A"), found.resolve("Weekly")) == (A, BOARD)
    with pytest.raises(UserError, match=message):
        found.resolve(text)


def test_the_blast_radius_follows_a_column_where_its_lineage_is_known(catalog):
    unmapped, apart = table("db.main.unmapped"), table("db.main.apart")
    fill(
        catalog,
        (JOB, models.DataJobInputOutputClass([A], [B], fineGrainedLineages=mappings(B, (A, "x", "x")))),
        reads(C, columns=[(B, "x", "y")]),
        reads(apart, columns=[(B, "z", "z")]),
        reads(unmapped, B),
        reads(D, unmapped),
        chart(CHART, C),
        (CHART, models.InputFieldsClass([models.InputFieldClass(field(C, "y"))])),
        dashboard(BOARD, CHART),
    )

    def radius(case):
        return {asset.id: asset.hops for asset in fetch_context(catalog, None, case).blast_radius}

    case = case_on(A, column="X")
    followed = {JOB: 1, B: 2, C: 3, unmapped: 3, CHART: 4, D: 4, BOARD: 5}
    assert radius(case) == followed
    assert radius(case_on(A)) == followed | {apart: 3}
    case.checks[0].assets = [apart]
    assert radius(case) == followed | {apart: 3}


def test_context_gathers_names_and_marks_from_every_sibling(catalog):
    model, team, left = table("db.main.b", "dbt"), "urn:li:corpGroup:g1", "urn:li:corpuser:left"

    def owned(owner):
        return models.OwnershipClass([models.OwnerClass(owner, "DATAOWNER")])

    def tagged(name):
        return models.GlobalTagsClass([models.TagAssociationClass(f"urn:li:tag:{name}")])

    edited = [models.EditableSchemaFieldInfoClass(path, globalTags=tagged(path)) for path in ("Email", "id")]
    fill(
        catalog,
        reads(model, A),
        reads(B, model),
        (A, owned(team)),
        (team, models.CorpGroupInfoClass([], [], [], displayName="Payments")),
        (B, owned(left)),
        (left, REMOVED),
        (B, models.EditableSchemaMetadataClass(edited)),
        (field(B, "Email"), tagged("pii")),
        (model, tagged("gold")),
        (
            B,
            models.GlossaryTermsClass(
                [models.GlossaryTermAssociationClass("urn:li:glossaryTerm:1")], stamp()
            ),
        ),
        ("urn:li:glossaryTerm:1", models.GlossaryTermInfoClass("", "INTERNAL", name="Customer")),
        (B, models.DomainsClass(["urn:li:domain:2"])),
        ("urn:li:domain:2", models.DomainPropertiesClass("Sales")),
    )
    context = fetch_context(catalog, None, case_on(B, column="email"))

    (origin,) = context.origins
    assert (origin.urn, origin.tags) == (model, ["Email", "gold", "pii"])
    assert (origin.terms, origin.domains, context.owners) == (["Customer"], ["Sales"], ["Payments"])
