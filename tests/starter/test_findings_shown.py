"""Slices, open changes, witnesses, assumptions and effects in the terminal, in JSON and over MCP."""

from rootcase.cases.models.case import Verdict
from rootcase.cases.models.finding import Evidence, Recall
from rootcase.cases.wording import CODE_FOLLOWS, NOTHING_TO_PROMOTE
from rootcase.starter.cli.output.page import Page
from rootcase.starter.cli.output.writeup import write_up
from rootcase.starter.mcp.case_view import detail, summary
from support.cli import rootcase
from support.sample_case import (
    ASSUMPTION,
    CHECK,
    EFFECT,
    WITNESS,
    assuming_case,
    sample_cause,
    sample_change,
    traced_case,
    unexplained_case,
)

UNEXPLAINED = """\
Failing rows of totals_match
  order_id         gap
  order-in-sample  4.5
  1 of 1,340 rows.

The failing rows come from
  - 24 of 4,000 rows of raw.payments
  - all of raw.rates (9 rows, not narrowed down)

Changed, and not ruled out
  - raw.rates.rate: 2 rates were altered. Could not be tested.

Ruled out as the cause
"""


def stored(filed, case):
    return filed(**{name: value for name, value in case if name != "incident_urn"})


def lines(case):
    page = Page()
    write_up(page, case)
    return [line.plain for line in page.lines]


def prose(case):
    return " ".join(" ".join(lines(case)).split())


def test_an_unexplained_case_shows_its_rows_its_slices_and_all_that_changed(filed):
    root = stored(filed, unexplained_case())
    assert UNEXPLAINED in rootcase("show", "c0f", cwd=root, expect=0).stdout
    [listed] = rootcase("cases", "--json", cwd=root, expect=0).json["incidents"]
    assert [each["whole"] for each in listed["slices"]] == [False, True]
    assert listed["changes"] == [sample_change().model_dump()]


def test_only_a_case_with_a_cause_cuts_its_changes_short(filed):
    changes = [sample_change(summary=f"Rate {n} was altered") for n in range(30)]
    assert "24 more, in --json." in prose(traced_case(changes=changes))
    shown = rootcase("show", "c0f", cwd=stored(filed, unexplained_case(changes=changes)), expect=0).stdout
    assert shown.count("was altered") == 30


def test_wide_rows_fit_the_page(filed):
    wide = Evidence(check=CHECK, columns=[f"c{n}" for n in range(9)], sample=[[None, *["宽\n" * 50] * 8]])
    shown = rootcase("show", "c0f", cwd=stored(filed, unexplained_case(evidence=[wide])), expect=0).stdout
    assert "NULL" in shown and "more columns" in shown
    assert max(len(line) + line.count("宽") for line in shown.splitlines()) <= 80


def test_a_proof_names_its_witness_and_a_patch_its_effects(filed):
    root = stored(filed, traced_case())
    assert f"Witness   {WITNESS}" in rootcase("show", "c0f", cwd=root, expect=0).stdout
    fixed = rootcase("fix", "c0f", cwd=root, expect=0)
    assert f"Also changes: {EFFECT}" in fixed.stderr and EFFECT not in fixed.stdout
    assert rootcase("fix", "c0f", "--json", cwd=root, expect=0).json["remedies"][0]["effects"] == [EFFECT]


def test_an_assumption_is_stated_and_nothing_is_promoted():
    case = assuming_case()
    case.causes[0].invariants = sample_cause().invariants
    assert case.promotable == detail(case).promotable == []
    assert f"{ASSUMPTION} {CODE_FOLLOWS}" in prose(case)
    assert f"An acknowledgement promotes nothing {NOTHING_TO_PROMOTE}" in prose(case)
    case.status, case.verdict = "acknowledged", Verdict(decision="acknowledge", by="ops")
    assert f"was acknowledged by ops {NOTHING_TO_PROMOTE}" in prose(case)


def test_a_recall_tells_the_verdict_and_the_remedy_and_counts_no_queries():
    recall = Recall(
        source="urn:1", same_asset=True, proved=True, same_cause=True, queries=2, earlier_queries=44
    )
    recall.verdict, recall.remedy = "Acknowledged by ops.", "Reload the feed."
    assert (
        "Memory - An earlier incident had this same cause. Its verdict: Acknowledged by ops. "
        "Its remedy: Reload the feed. urn:1"
    ) in prose(traced_case(recalls=[recall]))


def test_an_agent_gets_them_all():
    case = traced_case()
    told = detail(case)
    assert (told.slices, told.changes) == (case.slices, case.changes)
    assert (told.causes[0].witness, told.remedies[0].effects) == (WITNESS, [EFFECT])
    assert summary(assuming_case()).causes[0].assumption == ASSUMPTION
