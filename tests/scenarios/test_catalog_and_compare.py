import pytest

from rootcase.cases.models.case import Case
from rootcase.cases.models.finding import Cause, Check, Finding
from rootcase.errors import UserError
from rootcase.scenarios.catalog import DEFAULT_SCENARIO, get_scenario, load_scenarios
from rootcase.scenarios.compare import differences

TIPS = get_scenario("tip_reconciliation")
CHECK = "test.restaurant.tip_pool_matches_settlements"


def finding(check=CHECK, **changes):
    fields = {"asset": "source.restaurant.pos.tips", "kind": "duplicates", "grade": "proven"} | changes
    return Finding(checks=[check], grade=fields["grade"], causes=[Cause(summary="", **fields)])


def test_the_default_comes_first_and_every_scenario_has_a_playbook():
    scenarios = load_scenarios()
    assert next(iter(scenarios)) == DEFAULT_SCENARIO
    assert all(scenario.playbook.is_file() for scenario in scenarios.values())


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(UserError, match=r"Choose one of: tip_reconciliation, .*healthy"):
        get_scenario("tips")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- title", "is not a scenario"),
        ("title: a", "story: Field required"),
        ("title: a\nstory: b\nfaults: {}", "faults: Extra inputs"),
        ("title: a\nstory: b\ncheck: c", "give a `fault` with the `check`"),
    ],
)
def test_a_malformed_scenario_is_refused(tmp_path, text, message):
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / "scenario.yml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_scenarios(tmp_path)


def test_a_finding_or_a_case_can_meet_the_expectation():
    check = Check(id=f"{CHECK}.5fc07d1b2e", kind="test", name="tips", assets=[])
    assert differences(TIPS, [finding()]) == []
    assert differences(TIPS, [Case(id="1", checks=[check], causes=finding().causes)]) == []
    assert differences(get_scenario("healthy"), []) == []


@pytest.mark.parametrize(
    "change",
    [{"asset": "model.restaurant.stg_tips"}, {"column": "tip_id"}, {"kind": "nulls"}, {"grade": "verified"}],
)
def test_a_cause_must_match_in_every_part(change):
    missed, extra = differences(TIPS, [finding(**change)])
    assert missed == "Missed the cause: duplicates in source.restaurant.pos.tips (proven)."
    assert next(iter(change.values())) in extra


def test_the_number_of_incidents_and_their_check_count_too():
    assert differences(TIPS, [finding(), finding()]) == ["Expected one incident, found 2."]
    assert differences(TIPS, [finding("test.restaurant.other")]) == [
        "No incident holds the check tip_pool_matches_settlements."
    ]
    assert "Expected no incident, found 1." in differences(get_scenario("healthy"), [finding()])
