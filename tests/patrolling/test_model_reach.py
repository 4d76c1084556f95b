"""What goes out about a threatened model: its marks, the word to its owner, and the drafted patch."""

import duckdb
import pytest
from datahub.metadata import schema_classes as models

from rootcase.cases.models.alarm import Alarm, Reach
from rootcase.cases.models.case import Case, now
from rootcase.cases.models.finding import Cause, Check
from rootcase.cases.models.progress import Progress
from rootcase.cases.models.refusal import Refusal
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.changes import stamp, upsert
from rootcase.connectors.datahub.context.gather import fetch_context
from rootcase.connectors.datahub.incidents.writeback import Ledger, file_incident
from rootcase.connectors.github import texts as github
from rootcase.connectors.guard import gate
from rootcase.connectors.slack import notify
from rootcase.proof.baseline.records import Baseline
from rootcase.remedies.plan import plan_remedies
from rootcase.scenarios.catalog import get_scenario
from rootcase.scenarios.estate import stage_estate
from rootcase.warehouse.dbt.nodes import Project, Relation
from support.catalog import RAW, STAGED, aspect, node, record_writes
from support.catalogs import KINDS, opened
from support.fake_slack import CHANNEL, FakeSlack, buttons, texts

SCENARIO = get_scenario("fraud_model")
[FRAUD], [CHURN] = SCENARIO.affected, SCENARIO.patrol.spared
ORIGIN = SCENARIO.patrol.alarms[0].origin
FEATURE = "urn:li:mlFeature:(card_activity,avg_amount_7d)"
EVIDENCE = "Its feature avg_amount_7d is made from amount."


def renamed(id_="c1", **changes):
    reach = Reach(
        model=FRAUD,
        name="fraud_detector_7",
        features=[FEATURE],
        path=[ORIGIN, FEATURE, FRAUD],
        evidence=EVIDENCE,
        owners=["urn:li:corpGroup:risk-ml"],
    )
    fields = {"origin": ORIGIN, "column": "amount", "renamed_to": "amount_usd", "models": [reach]} | changes
    alarm = Alarm(detector="schema_drift", summary="amount is gone.", severity="high", **fields)
    asset = alarm.node or alarm.origin
    cause = Cause(
        asset=asset, column=alarm.column, kind="renamed_column", grade="verified", summary=alarm.summary
    )
    check = Check(id=alarm.key, kind="patrol", name="schema drift", assets=[asset], at=now())
    return Case(id=id_, status="awaiting_verdict", checks=[check], causes=[cause], alarms=[alarm])


@pytest.fixture
def catalog(request, tmp_path):
    with opened(getattr(request, "param", KINDS[0]), tmp_path) as (found, _):
        stage_estate(found, SCENARIO, tmp_path, now())
        yield found


def marks(catalog, model):
    links = aspect(catalog, model, models.InstitutionalMemoryClass)
    tags = {each.tag for each in aspect(catalog, model, models.GlobalTagsClass).tags}
    return tags, [each.description for each in links.elements] if links else []


@pytest.mark.parametrize("catalog", KINDS, indirect=True)
def test_a_model_is_marked_until_its_last_case_closes_and_keeps_what_was_there(catalog):
    theirs = models.InstitutionalMemoryMetadataClass("https://wiki.example/card", "Model card", stamp())
    catalog.emit([upsert(FRAUD, models.InstitutionalMemoryClass([theirs]))])
    before, control = marks(catalog, FRAUD), marks(catalog, CHURN)
    cases, ledgers = [renamed("c1"), renamed("c2")], {"c1": Ledger(), "c2": Ledger()}

    def file(case):
        return file_incident(catalog, None, case, None, ledgers[case.id], "https://hub.example")

    urn, _ = map(file, cases)
    tags, notes = marks(catalog, FRAUD)
    assert tags == before[0] | {urns.AFFECTED_TAG}
    assert sorted(notes) == [f"Known issue: amount is gone. {EVIDENCE}"] * 2 + ["Model card"]
    assert marks(catalog, CHURN) == control
    incident = aspect(catalog, urn, models.IncidentInfoClass)
    assert (incident.entities, incident.type, incident.priority) == ([ORIGIN], "DATA_SCHEMA", 1)
    assert r"fraud\_detector\_7" in incident.description
    assert [urns.name_of(each.actor) for each in incident.assignees] == ["payments", "risk-ml"]

    written = record_writes(catalog)
    file(cases[0])
    assert written == []
    file(cases[0].model_copy(update={"status": "resolved"}))
    assert (marks(catalog, FRAUD)[0], len(marks(catalog, FRAUD)[1])) == (tags, 2)
    file(cases[1].model_copy(update={"status": "dismissed"}))
    assert marks(catalog, FRAUD) == before


def test_a_model_that_reads_another_column_of_the_table_is_spared(catalog):
    other = "urn:li:mlFeature:(transactions,created_at)"
    catalog.emit(
        [
            upsert(other, models.MLFeaturePropertiesClass(sources=[ORIGIN])),
            upsert(CHURN, models.MLModelPropertiesClass(mlFeatures=[other])),
        ]
    )
    reached = {asset.urn for asset in fetch_context(catalog, None, renamed()).blast_radius}
    assert reached & {FRAUD, FEATURE, CHURN, other} == {FRAUD, FEATURE}


def test_a_withheld_write_up_keeps_the_evidence_out_of_the_note():
    case = renamed()
    case.refusals = [Refusal(asset=ORIGIN, tags=["PII"], reason="It is marked.", at=now())]
    sent = gate.outbound(case, "catalog").model_dump_json()
    assert FRAUD in sent and EVIDENCE not in sent and "amount is gone" not in sent


@pytest.mark.parametrize(
    ("routed", "lands"), [("#finance", "C0FINANCE"), ("#mistyped", CHANNEL), (None, CHANNEL)]
)
def test_the_owner_of_a_model_is_told_once(catalog, tmp_path, routed, lands):
    route = f'owner_channels = {{ risk-ml = "{routed}" }}' if routed else ""
    (tmp_path / "rootcase.toml").write_text(f'[slack]\nmentions = {{ risk-ml = "S0RISK" }}\n{route}')
    case = renamed()
    case.context = fetch_context(catalog, None, case)
    with FakeSlack() as slack:
        settings = load_settings(tmp_path, slack.env)
        store = Store(settings.home)
        store.put(case, Progress(revision=1))
        for _ in range(2):
            notify.sync(settings, store, gate.outbound(case, "slack"))
        card, warning = slack.messages
        assert f"fraud_detector_7 (risk-ml): {EVIDENCE}" in texts(card)
        assert (card["channel"], warning["channel"]) == (CHANNEL, lands)
        assert (warning in slack.thread(card)) == (lands == CHANNEL)
        assert "<!subteam^S0RISK>" in warning["text"] and not buttons(warning)

        case.status = "resolved"
        for _ in range(2):
            notify.sync(settings, store, gate.outbound(case, "slack"))
        closing = [each["text"] for each in slack.messages[2:]]
        assert closing == ([] if lands == CHANNEL else ["Case c1 is resolved."])


def draft(case, tmp_path, project=None):
    remedies = plan_remedies(None, case, Baseline(Store(tmp_path / "home")), project=project)
    [found] = [each for each in remedies if each.kind == "patch_model"]
    assert not found.is_fix and "untested" in found.title
    return found


def test_a_rename_in_the_project_gets_a_dbt_patch_that_gives_the_old_name_back(tmp_path):
    source = "{{ source('raw', 'orders') }}"
    (tmp_path / "staged.sql").write_text(f"select amount from {source}\n")
    table = Relation("shop", "raw", "orders", '"shop"."raw"."orders"')
    nodes = [node(RAW, relation=table), node(STAGED, RAW, path="staged.sql", package="shop")]
    project = Project("shop", tmp_path, tmp_path, "duckdb", {each.id: each for each in nodes}, {})
    remedy = draft(renamed(node=RAW), tmp_path, project)
    [edit] = remedy.patch.files
    assert (edit.path, remedy.command) == ("staged.sql", "dbt build -s staged+")
    assert duckdb.sql(edit.text.replace(source, "(select 7 as amount_usd)")).fetchall() == [(7,)]


@pytest.mark.parametrize(
    ("changes", "sql"),
    [
        ({}, "SELECT *, amount_usd AS amount FROM payments.public.transactions"),
        ({"renamed_to": 'a"; drop'}, 'SELECT *, "a""; drop" AS amount FROM payments.public.transactions'),
        ({"column": "card.amount"}, None),
    ],
)
def test_a_rename_outside_the_project_gets_the_sql_to_apply(tmp_path, changes, sql):
    case = renamed(**changes)
    case.remedies = [draft(case, tmp_path)]
    assert (case.remedies[0].sql, case.remedies[0].patch) == (sql, None)
    assert (sql or "Models at risk") in "\n".join(github.finding(case, case.causes[0]))
