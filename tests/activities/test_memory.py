import math
from datetime import timedelta

import pytest
from datahub.metadata import schema_classes as models
from pydantic import SecretStr

from rootcase.activities.delivery.publishing import publish
from rootcase.activities.learning import record
from rootcase.activities.memory.dismissals import mute_if_dismissed, stays_dismissed
from rootcase.activities.memory.recall import consult
from rootcase.cases.models.case import Context, DbtOptions, Verdict, now
from rootcase.cases.models.finding import Check, Evidence, Finding, Recall
from rootcase.cases.models.progress import Progress
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub import open_catalog
from rootcase.connectors.datahub.changes import upsert
from rootcase.connectors.datahub.postmortems.documents import file_postmortem, search
from rootcase.connectors.datahub.postmortems.record import postmortem_of
from rootcase.connectors.datahub.urns import asset_urn
from rootcase.connectors.guard import gate
from rootcase.connectors.slack.card import Owners, card
from rootcase.starter.incident_json import incident
from rootcase.warehouse.dbt.results import check_of
from rootcase.worker import connect
from support.fake_anthropic import FakeAnthropic
from support.fake_datahub import FakeDataHub
from support.once import built_once
from support.projects import DbtProject
from support.sample_case import CHECK, sample_case, sample_cause, sample_fix
from support.shop import Shop
from support.temporal import EVENTS, ORDERS, retest, settings_for

KEY = "a-key-that-only-this-test-has"
FAULT = "update raw.payments set cents = cents * 100 where order_id >= 1900"
HEAL = "update raw.payments set cents = cents / 100 where order_id >= 1900"
DISMISS = Verdict(decision="dismiss", by="ops", reason="A test row.")


@pytest.mark.anyio
async def test_a_fresh_installation_inherits_the_recipe_and_a_dismissal_holds(
    server, tmp_path, tmp_path_factory
):
    shop = DbtProject(built_once(tmp_path_factory, "proof-shop", Shop.build)).copy(tmp_path / "shop")
    with FakeDataHub() as hub, FakeAnthropic() as api:
        settings = settings_for(shop, server.address, **hub.env, **api.env)
        publish(settings, Store(settings.home), DbtOptions())
        record(settings, Store(settings.home), DbtOptions())
        async with connect(settings) as responder:
            retest(shop, FAULT)
            [first] = await responder.investigate()
            await responder.give_verdict(first.id, Verdict(decision="acknowledge", by="ops", invariants=[]))
            retest(shop, HEAL)
            assert await responder.investigate() == []
        [past] = search(open_catalog(settings, responder.store), assets=[first.causes[0].asset])
        assert (past.urn, past.version, past.status) == (first.postmortem_urn, 3, "resolved")
        assert (first.recalls, first.cost.llm_calls, first.cost.write_backs) == ([], 1, 1)
        assert "canary.example" not in str(hub.aspect(past.urn, "documentInfo"))

        fresh = settings_for(shop, server.address, ROOTCASE_HOME=str(tmp_path / "new"), **hub.env, **api.env)
        fresh.memory.wait_seconds = 15
        record(fresh, Store(fresh.home), DbtOptions())
        async with connect(fresh) as responder:
            retest(shop, FAULT)
            [again] = await responder.investigate()
            assert (again.grade, again.causes[0].key) == ("proven", first.causes[0].key)
            [recall] = incident(again)["recalls"]
            assert (
                recall["source"] == past.urn
                and recall["same_asset"]
                and recall["same_cause"]
                and recall["proved"]
            )
            assert (recall["verdict"], recall["remedy"]) == ("Acknowledged by ops.", past.remedy)
            assert again.cost.llm_calls == 0 and len(api.requests) == 1
            assert "Its verdict: Acknowledged by ops." in str(card(again, Owners(), {}).blocks)

            await responder.give_verdict(again.id, DISMISS)
            retest(shop)
            [muted] = await responder.investigate()
            assert (muted.status, muted.muted_by, muted.pending) == ("dismissed", again.id, {})
            assert len(hub.urns("incident")) == len(hub.urns("document")) == 2


@pytest.fixture(scope="module")
def project(healthy_shop):
    return healthy_shop.load()


def failing(project, prefix, origin, case_id="now", **changes):
    check = next(check_of(node) for node in project.nodes.values() if node.name.startswith(prefix))
    return sample_case(id=case_id, checks=[check], causes=[sample_cause(asset=origin)], **changes)


def elsewhere(name, checked="model.far.sales", **changes):
    check = Check(id=f"test.far.{name}", kind="test", name=name, assets=[checked])
    return sample_case(id=name, checks=[check], causes=[sample_cause(asset=f"seed.far.{name}")], **changes)


def test_the_same_asset_comes_first_then_look_alikes_and_strangers_never(project, tmp_path):
    settings = load_settings(tmp_path, {})
    store = Store(settings.home)
    catalog = open_catalog(settings, store)
    owner = models.OwnerClass("urn:li:corpuser:platform", "DATAOWNER")
    catalog.emit([upsert(asset_urn(project.nodes[ORDERS], "PROD"), models.OwnershipClass([owner]))])
    for past in (
        failing(project, "unique_orders", ORDERS, "same"),
        failing(project, "unique_events", EVENTS, "shape"),
        elsewhere("stranger", context=Context()),
    ):
        file_postmortem(catalog, project, gate.outbound(past, "catalog"))

    def recalled():
        memory = consult(settings, store, project, failing(project, "unique_orders", ORDERS))
        return [(memory.likeness[recipe.source], recipe.same_asset) for recipe in memory.recipes]

    assert recalled() == [("the same check", True), ("the same shape of failure", False)]
    file_postmortem(catalog, project, gate.outbound(elsewhere("owned"), "catalog"))
    assert recalled()[2:] == [("an owner", False)]
    file_postmortem(catalog, project, gate.outbound(elsewhere("sibling", "model.shop.revenue"), "catalog"))
    assert recalled()[2:] == [("a shared upstream", False)]


def test_a_recall_carries_the_earlier_verdict_and_the_remedy_that_worked(project, tmp_path):
    settings = load_settings(tmp_path, {})
    store = Store(settings.home)
    verdict = Verdict(decision="acknowledge", by="ops", reason="The loader retried")
    past = failing(project, "unique_orders", ORDERS, "old", status="resolved", verdict=verdict)
    past.remedies = [sample_fix()]
    urn = file_postmortem(open_catalog(settings, store), project, gate.outbound(past, "catalog"))

    case = failing(project, "unique_orders", ORDERS)
    recalls = [Recall(source=urn, same_asset=True, proved=True)]
    found = Finding(checks=[], grade="proven", causes=case.causes, recalls=recalls)
    consult(settings, store, project, case).annotate([found])
    case.recalls = found.recalls
    shown = str(card(case, Owners(), {}).blocks)
    assert "An earlier incident (the same check) had this same cause." in shown
    assert "Its verdict: Acknowledged by ops. The loader retried." in shown
    assert "Its remedy: Keep one copy of each payment." in shown


@pytest.mark.parametrize("failure", ["hang", 401])
def test_a_catalog_that_is_down_leaves_a_note(project, tmp_path, failure):
    with FakeDataHub() as hub:
        settings = load_settings(tmp_path, hub.env)
        settings.memory.wait_seconds = 0.2
        hub.fail(failure, math.inf)
        memory = consult(settings, Store(settings.home), project, sample_case())
    [said] = memory.notes
    assert memory.recipes == [] and said.startswith("No post-mortems were read.") and "DataHub" in said


def dismissed(**changes):
    fields = {"id": "old", "status": "dismissed", "verdict": DISMISS, "opened_at": now() - timedelta(days=1)}
    return sample_case(**fields | changes)


def after(tmp_path, case, *, stored=(), remembered=(), key=None):
    settings = load_settings(tmp_path, {})
    settings.memory.key = key and SecretStr(key)
    store = Store(settings.home)
    for each in stored:
        store.add(each)
    mute_if_dismissed(settings, store, case, Progress(revision=1), remembered)
    return case


def rows(number, sample=()):
    return [Evidence(check=CHECK, failing_rows=number, sample=list(sample))]


@pytest.mark.parametrize(
    ("before", "current", "objection"),
    [
        ({}, {}, None),
        ({}, {"evidence": rows(3)}, None),
        ({"causes": [sample_cause(rows=None)]}, {"causes": [sample_cause(rows=None)]}, None),
        ({"causes": []}, {"causes": []}, None),
        ({}, {"evidence": rows(1341)}, "grown from 1,340 to 1,341"),
        ({}, {"causes": [sample_cause(rows=13)]}, "grown from 12 to 13"),
        ({}, {"causes": [sample_cause(), sample_cause(kind="nulls")]}, "lacked"),
        ({"evidence": rows(None)}, {"evidence": rows(None)}, "could not be compared"),
        ({"opened_at": now() - timedelta(days=31)}, {}, "lasts 30 days"),
        ({}, {"row_marks": {CHECK: [2]}}, None),
        ({}, {"row_marks": {CHECK: [2, 4]}}, "other rows fail"),
        ({"row_marks": {}}, {}, "does not say which rows"),
    ],
)
def test_a_dismissal_holds_for_its_own_rows(tmp_path, before, current, objection):
    case = after(tmp_path, sample_case(**current), stored=[dismissed(**before)])
    [said] = case.memory_notes
    settings = load_settings(tmp_path, {})
    assert stays_dismissed(settings, Store(settings.home), sample_case(**current)) == (objection is None)
    assert "A test row." in said and (objection or "nobody was paged") in said
    assert (case.status, case.muted_by) == (("awaiting_verdict", None) if objection else ("dismissed", "old"))


def test_a_later_verdict_ends_a_dismissal_and_a_muted_case_does_not_renew_it(tmp_path):
    fixed = sample_case(id="fixed", status="resolved")
    assert after(tmp_path / "a", sample_case(), stored=[dismissed(), fixed]).muted_by is None
    expired, muted = dismissed(opened_at=now() - timedelta(days=31)), dismissed(id="muted", muted_by="old")
    assert after(tmp_path / "b", sample_case(), stored=[expired, muted]).muted_by is None


def test_a_dismissal_in_the_catalog_counts_only_as_it_was_signed(tmp_path):
    past = postmortem_of(gate.outbound(dismissed(), "catalog"), None, "PROD")
    signed = past.model_validate_json(past.signed(KEY).model_dump_json(), strict=True)
    assert after(tmp_path, sample_case(), remembered=[signed], key=KEY).muted_by == "old"

    renewed = signed.model_copy(update={"opened_at": now()})
    for document, key in ((past, None), (past, KEY), (signed, None), (signed, KEY + "x"), (renewed, KEY)):
        case = after(tmp_path, sample_case(), remembered=[document], key=key)
        assert case.status == "awaiting_verdict" and "not signed" in case.memory_notes[0]
    elsewhere = sample_case(dbt=DbtOptions(target="ci"))
    assert after(tmp_path, elsewhere, remembered=[signed], key=KEY).muted_by is None
