"""What the connectors say of slices, open changes, witnesses, assumptions and effects."""

import json
from typing import get_args

import pytest

from rootcase.cases.models.case import now
from rootcase.cases.models.finding import Recall
from rootcase.cases.models.proposal import Proposal
from rootcase.cases.models.recipe import Fault, recipe_of
from rootcase.cases.models.refusal import Refusal
from rootcase.cases.wording import CODE_FOLLOWS, NOTHING_TO_PROMOTE
from rootcase.connectors.datahub.context.gather import Reach
from rootcase.connectors.datahub.incidents.aspect import incident_info
from rootcase.connectors.datahub.postmortems.record import postmortem_of
from rootcase.connectors.datahub.postmortems.text import render
from rootcase.connectors.github import texts
from rootcase.connectors.guard import gate
from rootcase.connectors.llm import brief, investigator, template
from rootcase.connectors.llm.review import objection
from rootcase.connectors.slack.blocks import MAX_SECTION
from rootcase.connectors.slack.card import Owners, card
from support.fake_anthropic import honest
from support.sample_case import (
    ASSUMPTION,
    EFFECT,
    ORIGIN,
    WITNESS,
    assuming_case,
    sample_case,
    sample_cause,
    sample_change,
    sample_fix,
    traced_case,
    unexplained_case,
)

CHANGE = "raw.rates.rate: 2 rates were altered. Could not be tested."
SLICE = "24 of 4,000 rows of raw.payments"
EMAIL = "ann@canary.example"


def on_slack(case):
    return json.dumps(card(case, Owners(), {}).blocks)


def postmortem(case):
    return postmortem_of(gate.outbound(case, "catalog"), None, "PROD")


def test_the_gate_masks_them_and_withholds_them_with_the_write_up():
    case = traced_case(
        causes=[sample_cause(witness=EMAIL, assumption=EMAIL)],
        changes=[sample_change(summary=EMAIL, reason=EMAIL)],
        remedies=[sample_fix(effects=[EMAIL])],
        recalls=[Recall(source="urn", same_asset=True, proved=True, verdict=EMAIL, remedy=EMAIL)],
    )
    assert "canary" not in gate.outbound(case, "slack").model_dump_json()
    refusals = [Refusal(asset=ORIGIN, tags=["pii"], reason="Marked.", at=now())]
    for case in (traced_case(refusals=refusals), assuming_case(refusals=refusals)):
        sent = gate.outbound(case, "catalog").model_dump_json()
        assert not any(text in sent for text in (WITNESS, ASSUMPTION, EFFECT, "rates", "4000"))


def test_the_template_calls_nothing_open_ruled_out():
    said = template.write(unexplained_case()).mechanism
    assert f"come from {SLICE} and all of raw.rates (9 rows, not narrowed down)." in said
    assert "raw.rates.rate is neither shown to be the cause nor ruled out" in said
    assert "Suspicions about raw.refunds.refund_id were tested" in said
    both = unexplained_case(changes=[sample_change(asset="source.shop.raw.refunds")])
    assert "were tested" not in template.write(both).mechanism


def test_the_template_names_the_witness_and_corrects_no_valid_data():
    assert WITNESS in template.write(traced_case()).mechanism
    said = template.write(assuming_case())
    assert f"{ASSUMPTION} {CODE_FOLLOWS}" in said.root_cause
    assert "change the model or test" in said.next_step
    assert "Correct" not in said.text and "fault" not in said.text


def test_the_models_are_told():
    told = brief.build(gate.outbound(assuming_case(), "llm"))
    assert (told["causes"][0]["assumption"], told["slices"]) == (ASSUMPTION, [SLICE])
    assert [each["name"] for each in told["open_changes"] + told["ruled_out"]] == ["raw.rates", "raw.refunds"]
    assert brief.build(gate.outbound(traced_case(), "llm"))["causes"][0]["witness"] == WITNESS
    [opening] = investigator.transcript(gate.outbound(unexplained_case(), "llm"), 5)
    assert SLICE in opening.text and CHANGE in opening.text


@pytest.mark.parametrize(
    ("case", "said", "problem"),
    [
        (traced_case, {"mechanism": "`raw.rates` changed too, and could not be ruled out."}, None),
        (traced_case, {"mechanism": "The change in `raw.rates` is neither a cause nor ruled out."}, None),
        (traced_case, {"mechanism": "The change in `raw.rates` was ruled out."}, "not ruled out"),
        (traced_case, {"mechanism": "Everything else was ruled out."}, "not ruled out"),
        (traced_case, {"mechanism": "The change in `raw.rates` is unrelated."}, "not ruled out"),
        (traced_case, {"mechanism": "The gap is caused by `raw.rates`."}, "blames"),
        (traced_case, {"next_step": "Remove the extra rows."}, None),
        (assuming_case, {"next_step": "Fix `stg_payments` to allow for the new rows."}, None),
        (assuming_case, {"next_step": "Fix the join for these rows. Do not remove the rows."}, None),
        (assuming_case, {"next_step": "Remove the extra rows."}, "may be right"),
        (assuming_case, {"next_step": "Correct `raw.payments`, then run dbt."}, "may be right"),
    ],
)
def test_a_reply_clears_no_open_change_and_corrects_no_valid_data(case, said, problem):
    cleared = gate.outbound(case(), "llm")
    told = brief.build(cleared)
    found = objection(brief.Reply(**honest(told) | {"next_step": "Look."} | said), cleared, told)
    assert problem in found if problem else found is None


def test_the_card_has_them():
    assert all(text in on_slack(traced_case()) for text in (WITNESS, CHANGE, EFFECT))
    assert all(text in on_slack(assuming_case()) for text in (ASSUMPTION, NOTHING_TO_PROMOTE))
    many = unexplained_case(changes=[sample_change(summary=f"{n} " * 900) for n in range(40)])
    assert SLICE in on_slack(many) and "And 35 more." in on_slack(many)
    assert "order-in-sample" not in on_slack(many)
    sections = [block for block in card(many, Owners(), {}).blocks if block["type"] == "section"]
    assert max(len(block["text"]["text"]) for block in sections) < MAX_SECTION


def test_the_issue_and_the_pull_request_have_them():
    for case, grounds in ((traced_case(), WITNESS), (assuming_case(), ASSUMPTION)):
        [cause], [remedy] = case.causes, case.remedies
        issue = " ".join(texts.finding(case, cause)).replace("`", "")
        assert all(text in issue for text in (grounds, SLICE, CHANGE, EFFECT))
        pull = " ".join(texts.pull(case, cause, remedy, 1)).replace("`", "")
        assert grounds in pull and EFFECT in pull
    assert texts.pull_title(cause, remedy) == "Allow for fan out in raw.payments.payment_id"
    assert texts.issue_title(cause.model_copy(update={"kind": "category"})).startswith("New value in")


def test_the_post_mortem_has_them():
    def text(case):
        return render(postmortem(case)).replace("\\", "")

    assert all(each in text(traced_case()) for each in (WITNESS, CHANGE, EFFECT))
    assert f"{ASSUMPTION} {CODE_FOLLOWS}" in text(assuming_case())
    assert SLICE in text(unexplained_case()) and CHANGE in text(unexplained_case())


@pytest.mark.parametrize(
    ("status", "passes", "told"),
    [
        ("pending", None, "cleared the checks in a replay"),
        ("applied", True, "It was run, and the checks then passed."),
        ("applied", False, ""),
        ("rejected", None, ""),
    ],
)
def test_a_post_mortem_knows_which_remedy_worked(status, passes, told):
    proposal = Proposal(id="p", kind="remedy", summary="Run it.", subject="patch_model", status=status)
    proposal.passes, proposal.decided_by = passes, None if status == "pending" else "ops"
    remedy = postmortem(traced_case(proposals=[proposal])).remedy
    assert told in remedy and bool(remedy) == bool(told)


def test_an_older_post_mortem_tells_it_in_its_list_of_remedies():
    remedies = ["Reload.", "Refresh it. Applied, decided by ops. All 2 checks pass now."]
    assert postmortem(sample_case()).model_copy(update={"remedies": remedies}).remedy == remedies[1]


@pytest.mark.parametrize(
    ("kind", "column", "expected"),
    [
        *((kind, "c", "FIELD") for kind in ("offset", "swapped", "wrong_values", "changed_value", "moved")),
        *((kind, None, "VOLUME") for kind in ("conflicting_rows", "history_rows", "moved")),
        *((kind, "c", "SQL") for kind in ("fan_out", "tie", "coarse_grain", "rounding")),
    ],
)
def test_each_kind_has_an_incident_type(kind, column, expected):
    case = sample_case(causes=[sample_cause(kind=kind, column=column)])
    assert incident_info(case, [], Reach({}, {}, []), None).type == expected
    assert kind in get_args(Fault)


@pytest.mark.parametrize("kind", get_args(Fault))
def test_each_kind_has_a_step_in_a_recipe(kind):
    [probe] = recipe_of([sample_cause(kind=kind)], [])
    assert probe.sentence.endswith("in raw.payments.payment_id.")
