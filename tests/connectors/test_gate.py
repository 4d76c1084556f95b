import ast
import re
from pathlib import Path

import duckdb
import pytest

from rootcase.cases.models.case import Context, Diagnosis, now
from rootcase.cases.models.finding import CodeChange
from rootcase.cases.models.proposal import Proposal
from rootcase.cases.models.refusal import Refusal
from rootcase.cases.models.remedy import FileEdit, Patch, Remedy
from rootcase.cases.scrub import MASK, scrub
from rootcase.connectors.guard import gate
from rootcase.proof.tables.fields import discover
from rootcase.warehouse.connection import Rows
from rootcase.warehouse.privacy.marks import names_a_mark
from rootcase.warehouse.privacy.redaction import mask_unrun
from rootcase.warehouse.sql.tree import relation, render
from support.sample_case import ORIGIN, sample_case, sample_cause

ROOT = Path(__file__).parents[2]
PERSONAL = [
    "ann.lee+shop@mail.example.co.uk",
    "zoë@exämple.de",
    "+14155550123",
    "+44 20 7946 0958",
    "+1 (415) 555-0123",
    "(415) 555-0123",
    "415-555-0123",
    "020 7946 0958",
    "4111111111111111",
    "5555 5555 5555 4444",
    "3782-822463-10005",
]
HARMLESS = [
    "2026-03-14",
    "2026-03-14 09:30:00.123456+01:00",
    "1773480600123456",
    "4102444800000000",
    "1773480600",
    "4111111111111112",
    "0.4111111111111111",
    "4111111111111111.50",
    "+1 234 567.89",
    "1,234,567.89",
    "ORD-415-555-0123",
    "192.168.100.200",
    "123e4567-e89b-12d3-a456-426614174000",
    "dbt_utils@1.3.0",
    "%@example.com",
]


@pytest.mark.parametrize("value", PERSONAL)
def test_what_is_plainly_personal_is_masked(value):
    assert scrub(f"Found '{value}', then {value}.") == f"Found '{MASK}', then {MASK}."


@pytest.mark.parametrize(
    "text", [*HARMLESS, "urn:li:corpuser:ann@example.com", "--- a/seed.csv\n+12345678901,tea"]
)
def test_dates_ids_and_amounts_stay(text):
    assert scrub(text) == text


def test_the_warehouse_finds_the_same_values_without_returning_them():
    db = duckdb.connect()
    texts = ", ".join(f"'{value}' AS c{i}" for i, value in enumerate(PERSONAL + HARMLESS))
    db.execute(
        f"""CREATE TABLE t AS SELECT {texts}, 4111111111111111 AS pan, 4111111111111100 + i AS id,
        '{{"to": "ann@example.com", "fee": 1}}'::JSON AS doc FROM range(50) AS r(i)"""
    )
    columns = {row[0]: row[1] for row in db.execute("DESCRIBE t").fetchall()}
    answers = []

    def ask(sql, purpose):
        answers.append(db.execute(render(sql)).fetchall())
        return Rows("q", [], [], answers[-1])

    private = {
        field.label for field in discover(ask, relation("t"), columns, lambda _: None) if field.private
    }
    assert private >= {"pan", "doc", "doc.to", *(f"c{i}" for i in range(len(PERSONAL)))}
    assert private.isdisjoint({"id", "doc.fee"})
    assert "example" not in str(answers)


@pytest.mark.parametrize("destination", ["llm", "catalog", "slack", "github"])
def test_values_stop_at_the_gate_and_owners_pass(destination):
    change = CodeChange(path="a.sql", diff="", compared_with="HEAD", author="dev@corp.example")
    summary = "ann@example.com paid twice. Ask Data@corp.example or dev@corp.example."
    case = sample_case(
        causes=[sample_cause(summary=summary, change=change)], context=Context(owners=["data@corp.example"])
    )
    safe = gate.outbound(case, destination)
    assert safe.causes[0].summary == summary.replace("ann@example.com", MASK)
    assert (safe.context.owners, safe.evidence[0].sample) == (["data@corp.example"], [])
    assert case.causes[0].summary == summary


def test_a_patch_or_sql_goes_whole_or_not_at_all():
    def remedy(text):
        patch = Patch(diff="--- a/a.sql\n+select 1", files=[FileEdit(path="a.sql", digest=None, text=text)])
        return Remedy(id="revert", kind="revert", cause="key", title="Revert", patch=patch)

    clean, personal = remedy("\ufeffselect 1\r\n"), remedy("select 1 where mail <> 'ann@example.com'")
    kept, withheld = gate.outbound(sample_case(remedies=[clean, personal]), "github").remedies
    assert kept == clean
    assert (withheld.patch, withheld.detail) == (None, gate.PATCH_WITHHELD)
    assert gate.whole_sql(personal.patch.files[0].text) == gate.SQL_WITHHELD


@pytest.mark.parametrize(
    ("status", "told"),
    [
        ("pending", gate.WITHHELD),
        ("rejected", gate.WITHHELD),
        ("approved", "Redacted: duplicates at raw.payments.payment_id, in 12 rows."),
    ],
)
def test_a_refusal_keeps_the_write_up_from_the_catalog_alone(status, told):
    case = sample_case(
        refusals=[Refusal(asset=ORIGIN, tags=["pii"], reason="Marked.", at=now())],
        proposals=[Proposal(id="p", kind="release", summary="Release", subject=ORIGIN, status=status)],
        diagnosis=Diagnosis(
            root_cause="extra copies", mechanism="", impact="", next_step="", author="template"
        ),
    )
    filed = gate.outbound(case, "catalog")
    assert filed.causes[0].summary == told
    assert not any(text in filed.model_dump_json() for text in ("extra copies", "2026-03-14"))
    assert gate.outbound(case, "slack").causes == case.causes


def test_the_names_of_marks():
    marks = ["PII", "dbt:pii", "Classification.Sensitive", "pii_email", "Personal Data", "PII.Phone_No"]
    others = ["Non-PII", "PII-free", "PII.None", "pii:no", "Tier1", "Philosophy", "Unrestricted"]
    words = ["pii", "sensitive", "personal_data", "phi", "restricted"]
    assert [name for name in marks + others if names_a_mark(name, words)] == marks


def test_a_diff_hides_values_in_code_that_never_ran():
    diff = (
        "--- a/m.sql\n+++ b/m.sql\n--- was for Ann\n-{% if false %} and surname in ('Lee',\n"
        "-  'Roe') {% endif %}\n"
        " where tier = 'a--b' /* not\n-Bo */"
    )
    assert mask_unrun(diff, ["surname"]) == (
        f"--- a/m.sql\n+++ b/m.sql\n--- {MASK}\n-{{% if false %}} and surname in ('{MASK}',\n"
        f"-  '{MASK}') {{% endif %}}\n where tier = 'a--b' /* {MASK}\n- */"
    )
    assert "'Lee'" in mask_unrun(diff, ["email"]) and "Ann" not in mask_unrun(diff, ["email"])


def test_only_the_gate_clears_a_case():
    """mypy holds callers to `Cleared`, which means something only while nothing else makes one."""
    packages = (
        "activities",
        "connectors",
        "patrolling",
        "remedies",
        "runtime",
        "starter",
        "workflows",
        "scenarios",
    )
    makers = {
        path.relative_to(ROOT).as_posix()
        for package in packages
        for path in (ROOT / package).rglob("*.py")
        if "Cleared" in (source := path.read_text())
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and re.match(r"(cast\()?(gate\.)?Cleared\b", ast.unparse(node))
    }
    assert makers == {"connectors/guard/gate.py"}
