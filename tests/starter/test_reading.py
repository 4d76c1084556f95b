"""The commands that only read, and how a case is shown."""

import os
import subprocess
import sys
from importlib.metadata import version

import duckdb
import pytest

from rootcase.cases.models.case import Diagnosis
from rootcase.cases.models.finding import CodeChange, RuledOut
from support.cli import ROOTCASE, rootcase
from support.sample_case import CHECK, ORIGIN, sample_cause

WRITE_UP = """\
Case c0ffee12: awaiting verdict
  Failed    totals_match, on 1,340 rows

PROVEN: the failure replays, and goes away once the cause is undone
  raw.payments holds 12 extra copies of rows that share a payment_id.

Cause: duplicates
  Origin    raw.payments, column payment_id
  Rows      12, accounting for 100% of the failing rows
  Where     paid_on = '2026-03-14'
  Breaks    payment_id is unique in raw.payments (structural).
  Path      raw.payments -> stg_payments -> revenue -> totals_match
  Replay    with the 12 extra copies removed
            totals_match: 1,340 failing rows -> passes

Ruled out as the cause
  - raw.refunds.refund_id: 3 duplicate keys. The check still fails without them.

Who is affected
  Exposures weekly_report (finance)
  Assets    stg_payments and revenue
  Owners    platform

Next step
  Remove the copies from raw.payments, then run dbt again. The verdict is for
  platform.

An acknowledgement promotes
  {invariant}  payment_id is unique in raw.payments

0 warehouse queries, 0 LLM calls, 0.0 s. Diagnosis by template.
Filed as urn:li:incident:c0ffee12

Commands
  rootcase ack c0ffee12         # agree with the finding
  rootcase dismiss c0ffee12     # close the case
  rootcase show c0ffee12 --sql  # every query, to run again
"""


def test_a_case_reads_as_a_write_up(filed):
    shown = rootcase("show", "c0f", cwd=filed(), expect=0).stdout
    assert shown == WRITE_UP.format(invariant=sample_cause().invariants[0].id)


def test_the_incident_keeps_to_the_contract(filed):
    root = filed()
    (listed,) = rootcase("cases", "--json", "--project", root, cwd="/", expect=0).json["incidents"]
    assert (listed["id"], listed["status"], listed["grade"]) == ("c0ffee12", "awaiting_verdict", "proven")
    assert listed["checks"] == [CHECK]
    assert listed["causes"][0].items() >= {"asset": ORIGIN, "column": "payment_id", "grade": "proven"}.items()
    assert listed["blast_radius"][-1] == "exposure.shop.weekly_report"
    assert listed["diagnosis"].startswith("raw.payments holds 12")
    assert (listed["diagnosis_by"], listed["promoted"], listed["recurrence_of"]) == ("template", [], None)
    assert listed["promotable"][0]["id"] == sample_cause().invariants[0].id
    assert listed["cost"].keys() >= {"llm_calls", "warehouse_queries", "seconds"}

    shown = rootcase("show", "c0ffee12", "--json", cwd=root, expect=0).json
    assert shown.items() >= listed.items()
    assert shown["evidence"][0]["failing_rows"] == 1340
    assert shown["queries"][0]["rows"] == [[42]]


def test_the_queries_print_as_a_script_that_runs(filed):
    script = rootcase("show", "c0ffee12", "--sql", cwd=filed(), expect=0).stdout
    results = [duckdb.execute(statement).fetchall() for statement in duckdb.extract_statements(script)]
    assert results == [[(42,)], [(7,)]]
    assert "-- Failed: No such column" in script


def test_users_text_stays_text_and_fits(filed):
    text = "[red]x[/bold] :smile: \x1b[2J\x9b\r\u202e " + "宽" * 90 + " end" * 40
    change = CodeChange(path="models/a.sql", diff=f"-old\n+{text}\n" * 50, compared_with="the baseline")
    root = filed(causes=[sample_cause(summary=text, where=text, change=change)], limits=[text])
    shown = rootcase("show", "c0ffee12", cwd=root, expect=0).stdout
    assert shown.count(r"[red]x[/bold] :smile: \x1b[2J\x9b\r\u202e") == 3
    assert max(len(line) + line.count("宽") for line in shown.splitlines()) <= 80
    assert "    -old\n" in shown
    coloured = rootcase("show", "c0ffee12", cwd=root, expect=0, env={"FORCE_COLOR": "1", "TERM": "xterm"})
    assert "\x1b[1" in coloured.stdout
    assert "\x1b[2J" not in coloured.stdout
    assert r"\u5bbd" in rootcase("show", "c0f", cwd=root, expect=0, env={"PYTHONIOENCODING": "ascii"}).stdout


def test_a_models_prose_is_shown_under_its_name(filed):
    prose = {"root_cause": "One.", "mechanism": "Two.", "impact": "Three.", "next_step": "Four."}
    shown = rootcase(
        "show", "c0f", cwd=filed(diagnosis=Diagnosis(**prose, author="claude-x")), expect=0
    ).stdout
    assert all(sentence in shown for sentence in [*prose.values(), "Diagnosis by claude-x."])


def test_what_was_ruled_out_is_not_repeated_and_covers_each_asset(filed):
    suspects = [
        RuledOut(asset=f"model.shop.{name}", suspicion=f"{name} has oddity {number}", reason="Harmless.")
        for name, number in [*(("a", n // 2) for n in range(20)), ("b", 0)]
    ]
    shown = rootcase("show", "c0f", cwd=filed(ruled_out=suspects), expect=0).stdout
    assert "  - a has oddity 0.\n  - b has oddity 0.\n  - a has oddity 1.\n" in shown
    assert "For each of these 6: Harmless.\n  - 5 more, in --json.\n" in shown


def test_suggested_commands_can_be_pasted(filed):
    root = filed()
    shown = rootcase("show", "c0f", "--project", root, cwd="/", expect=0, env={"ROOTCASE_COMMAND": "./run"})
    assert f"  ./run ack c0ffee12 --project {root}" in shown.stdout


def test_an_unexplained_case_states_no_cause(filed):
    shown = rootcase("show", "c0f", cwd=filed(grade="unexplained", causes=[]), expect=0).stdout
    assert "No cause was found." in shown
    assert "Ruled out" in shown
    assert "Origin" not in shown


def test_cases_can_be_narrowed_to_the_open_ones(filed):
    root = filed(status="resolved")
    assert "c0ffee12  resolved, proven" in rootcase("cases", cwd=root, expect=0).stdout
    assert rootcase("cases", "--open", "--json", cwd=root, expect=0).json == {"incidents": []}


def test_a_closed_pipe_is_quiet(filed):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([ROOTCASE, "show", "c0f"], cwd=filed(), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_version_is_the_packages(tmp_path):
    assert rootcase("--version", cwd=tmp_path, expect=0).stdout == f"rootcase {version('rootcase')}\n"


@pytest.mark.parametrize(
    ("command", "also_absent"),
    [(["--help"], {"pydantic", "rich"}), (["cases"], set()), (["show", "c0f"], set())],
)
def test_light_commands_import_nothing_heavy(filed, command, also_absent):
    program = "import sys; from rootcase.starter.cli import main; assert main() == 0; print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", program, *command], cwd=filed(), text=True)
    heavy = {"temporalio", "duckdb", "sqlglot", "datahub", "great_expectations", "anthropic", "fastapi"}
    assert not set(printed.splitlines()[-1].split()) & (heavy | also_absent)
