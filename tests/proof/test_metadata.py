import pytest
from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub.facts import broken_consumers, describe_run
from support.metadata import ALARM, LOAD, NOW, OTHER, RAW, REPORT, STAGED, Estate, ms

UP = "urn:li:assertion:up"


@pytest.fixture
def estate(tmp_path):
    return Estate(tmp_path)


def named(finding):
    assert finding.grade == ("verified" if finding.causes else "unexplained")
    return [(cause.asset, cause.column, cause.kind) for cause in finding.causes]


def reasons(finding):
    return " ".join(suspect.reason for suspect in finding.ruled_out)


def test_a_failing_assertion_upstream(estate):
    estate.assertion(UP, RAW, "total", passed=[25], failed=[3, 1])
    found = estate.finding()
    assert named(found) == [(RAW, "total", "failed_assertion")]
    assert found.causes[0].path == [RAW, STAGED, REPORT, ALARM]


@pytest.mark.parametrize(
    ("dataset", "column", "passed", "failed", "reason"),
    [
        (RAW, "total", [], [200, 30, 1], "passed in spite of it"),
        (RAW, "total", [2], [5], "It was over by"),
        (RAW, "total", [], [-2], "after the check first failed"),
        (RAW, "note", [], [1], "note does not feed"),
        (OTHER, None, [], [1], "nothing of db.other feeds"),
        (REPORT, "total", [], [1], "another symptom"),
    ],
)
def test_an_assertion_that_does_not_fit_is_ruled_out(estate, dataset, column, passed, failed, reason):
    estate.assertion(UP, dataset, column, passed, failed)
    found = estate.finding()
    assert named(found) == []
    assert reason in reasons(found)


@pytest.mark.parametrize(("hours_ago", "fits"), [(48, True), (240, False)])
def test_with_no_earlier_pass_a_defect_must_be_recent(estate, hours_ago, fits):
    estate.assertion(UP, OTHER, failed=[hours_ago, 1])
    assert bool(estate.finding("urn:li:assertion:unknown").causes) == fits


def test_a_defect_that_began_while_the_check_was_failing_is_not_its_cause(estate):
    estate.results(ALARM, REPORT, failed=[12, 6, 0])
    estate.assertion(UP, RAW, "total", failed=[3])
    assert named(estate.finding()) == []


def test_a_removed_assertion_is_ignored(estate):
    estate.assertion(UP, RAW, "total", failed=[1])
    estate.put(UP, models.StatusClass(removed=True))
    assert named(estate.finding()) == []


def test_a_failed_job_until_it_succeeds(estate):
    estate.run(26, "SUCCESS")
    estate.run(3, "FAILURE")
    assert named(estate.finding()) == [(LOAD, None, "failed_job")]
    estate.run(2, "SUCCESS")
    assert named(estate.finding()) == []


def test_a_failed_run_is_its_own_origin_unless_something_upstream_fits(estate):
    check = describe_run(estate.catalog, estate.run(0, "FAILURE"), NOW)
    assert named(estate.findings([check])[0]) == [(LOAD, None, "failed_job")]
    estate.sla(RAW, 6, written=[10])
    assert named(estate.findings([check])[0]) == [(RAW, None, "stale_table")]


@pytest.mark.parametrize(
    ("activity", "stale"),
    [
        ({"written": [40, 20]}, True),
        ({"written": [20, 2]}, False),
        ({"written": [900]}, False),
        ({"counts": {44: 5, 20: 9, 1: 9}}, True),
        ({"counts": {20: 9, 1: 9}}, False),
        ({"written": [20], "counts": {19: 5, 1: 9}}, False),
        ({}, False),
    ],
)
def test_a_table_is_stale_against_its_sla(estate, activity, stale):
    estate.sla(RAW, 6, **activity)
    assert named(estate.finding()) == [(RAW, None, "stale_table")] * stale


@pytest.mark.parametrize(
    ("columns", "kind"), [(("id", "note"), "dropped_column"), (("id", "amount", "note"), "renamed_column")]
)
def test_a_lost_column_and_not_the_edge_that_always_dangled(estate, columns, kind):
    estate.schema(RAW, 2, *columns)
    found = estate.finding()
    assert named(found) == [(RAW, "total", kind)]
    assert [(it.asset, it.column) for it in found.ruled_out] == [(RAW, "never")]


@pytest.mark.parametrize(
    "versions",
    [
        {100: ("id", "note")},
        {2: ("id", "total")},
        {5: ("id", "note"), 2: ("id", "total", "note")},
        {2: ("ID", "[version=2.0].[type=string].TOTAL", "NOTE")},
        {2: ()},
    ],
    ids=["old", "off the path", "restored", "respelled", "empty"],
)
def test_a_schema_change_that_is_not_the_cause(estate, versions):
    for hours_ago, columns in versions.items():
        estate.schema(RAW, hours_ago, *columns)
    assert named(estate.finding()) == []


TEXT, UNKNOWN = (models.StringTypeClass, "text"), (models.NullTypeClass, "geography")
WHOLE, FRACTION = (models.NumberTypeClass, "NUMBER(38,0)"), (models.NumberTypeClass, "DECIMAL(9, 2)")


@pytest.mark.parametrize(
    ("versions", "is_cause"),
    [
        ({2: WHOLE}, True),
        ({100: FRACTION, 2: WHOLE}, True),
        ({5: UNKNOWN, 2: WHOLE}, True),
        ({100: WHOLE}, False),
        ({5: WHOLE, 2: TEXT}, False),
        ({2: (models.StringTypeClass, "VARCHAR(255)")}, False),
        ({100: WHOLE, 2: (models.NumberTypeClass, "bigint")}, False),
        ({2: UNKNOWN}, False),
    ],
    ids=["to a number", "to whole", "by way of unknown", "old", "restored", "longer", "respelled", "unknown"],
)
def test_a_column_whose_type_changed(estate, versions, is_cause):
    for hours_ago, total in versions.items():
        estate.schema(RAW, hours_ago, "id", "total", "note", total=total)
    assert named(estate.finding()) == [(RAW, "total", "retyped_column")] * is_cause


def test_a_new_type_is_named_where_it_began_and_only_on_the_columns_path(estate):
    estate.schema(RAW, 3, "id", total=WHOLE, note=WHOLE)
    estate.schema(STAGED, 2, "id", "note", total=WHOLE)
    found = estate.finding()
    assert named(found) == [(RAW, "total", "retyped_column")]
    assert found.causes[0].summary == "The column total of db.raw changed from text to NUMBER(38,0)."
    assert "follows from the new type of db.raw.total" in reasons(found)
    assert "note does not feed" in reasons(found)


def test_a_skipped_dbt_test_upstream_is_no_cause(estate):
    estate.assertion(UP, RAW, "total", passed=[25])
    skipped = models.AssertionResultClass("FAILURE", nativeResults={"message": ""})
    estate.put(UP, models.AssertionRunEventClass(ms(1), "r1", RAW, "COMPLETE", UP, skipped))
    assert named(estate.finding()) == []


def test_the_most_upstream_of_a_chain_is_named(estate):
    estate.assertion(UP, STAGED, "total", failed=[1])
    estate.run(2, "FAILURE")
    estate.schema(RAW, 3, "id", "note")
    found = estate.finding()
    assert named(found) == [(RAW, "total", "dropped_column")]
    assert reasons(found).count("follows from") == 2


def test_the_path_goes_on_by_table_where_column_lineage_ends(estate):
    estate.put(STAGED, models.UpstreamLineageClass([models.UpstreamClass(RAW, "COPY")]))
    estate.assertion(UP, RAW, "note", failed=[1])
    assert named(estate.finding()) == [(RAW, "note", "failed_assertion")]


def test_a_cycle_ends(estate):
    estate.lineage(RAW, total=[(REPORT, "total")])
    estate.assertion(UP, RAW, "total", failed=[1])
    assert named(estate.finding()) == [(RAW, "total", "failed_assertion")]


def test_one_schema_change_is_one_finding(estate):
    estate.schema(RAW, 0, "id")
    (found,) = estate.findings(broken_consumers(estate.catalog, RAW, NOW))
    assert named(found) == [(RAW, "note", "dropped_column"), (RAW, "total", "dropped_column")]


def test_a_change_that_no_lineage_points_at_breaks_nothing(estate):
    estate.schema(RAW, 50, "id", "total")
    estate.schema(RAW, 0, "total", "added")
    assert broken_consumers(estate.catalog, RAW, NOW) == []
