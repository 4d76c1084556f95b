import pytest
from temporalio.api.common.v1 import Payload
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from rootcase.cases.models.case import Verdict
from rootcase.config.settings import load_settings
from rootcase.errors import UserError
from rootcase.runtime.connection.cluster import connect_local
from rootcase.runtime.connection.codec import VARIABLE, Keyring, data_converter
from rootcase.runtime.workers import WORKFLOWS
from rootcase.worker import _local_keys, connect
from support.temporal import DUPLICATE_EVENT, eventually, handle_of, raw_bytes, retest, settings_for

pytestmark = pytest.mark.anyio
OLD, NEW = "ab" * 32, "cd" * 32
OLD_KEY, NEW_KEY = bytes.fromhex(OLD), bytes.fromhex(NEW)
PLAIN = Payload(metadata={"encoding": b"json/plain"}, data=b'"a secret"')


async def test_the_first_key_encrypts_and_any_decrypts():
    first, second = await Keyring([OLD_KEY]).encode([PLAIN, PLAIN])
    assert first.data != second.data and b"secret" not in first.SerializeToString()
    rotated = Keyring([NEW_KEY, OLD_KEY])
    assert await rotated.decode([first, PLAIN]) == [PLAIN, PLAIN]
    assert await Keyring([NEW_KEY]).decode(await rotated.encode([PLAIN])) == [PLAIN]
    for keys in ([], [NEW_KEY]):
        with pytest.raises(UserError, match=VARIABLE):
            await Keyring(keys).decode([first])
    for data in (first.data[:-1], b""):
        with pytest.raises(UserError, match="was changed"):
            await rotated.decode([Payload(metadata=first.metadata, data=data)])


@pytest.mark.parametrize("keys", ["a-passphrase", OLD[:32], f"{OLD};{NEW}"])
def test_a_malformed_key_is_refused_and_not_shown(tmp_path, keys):
    with pytest.raises(UserError, match=f"{VARIABLE}.*openssl rand") as refused:
        load_settings(tmp_path, {VARIABLE: keys})
    assert keys[:12] not in str(refused.value)


async def test_a_plain_history_replays_with_a_key(request):
    path = request.path.parents[1] / "workflows" / "histories" / "discarded.json"
    replayer = Replayer(workflows=WORKFLOWS, data_converter=data_converter([NEW_KEY]))
    result = await replayer.replay_workflow(WorkflowHistory.from_json("old", path.read_text()))
    assert result.replay_failure is None


async def test_an_incident_outlives_a_lost_key_and_a_rotation(shop, server):
    retest(shop, DUPLICATE_EVENT)
    async with connect(settings_for(shop, server.address, **{VARIABLE: OLD})) as responder:
        [case] = await responder.investigate()
        stored = raw_bytes(await handle_of(responder, case).fetch_history())
    assert b"binary/encrypted" in stored
    assert case.causes[0].summary[:20].encode() not in stored and b"case_id" not in stored

    async with connect(settings_for(shop, server.address)) as responder:
        with pytest.raises(UserError, match="key that is missing"):
            await responder.give_verdict(case.id, Verdict(decision="dismiss", by="keyless"))

    # That verdict is in the history unencrypted, as one from Temporal's UI is, and has been kept.
    async with connect(settings_for(shop, server.address, **{VARIABLE: f"{NEW}, {OLD}"})) as responder:
        verdict = await eventually(lambda: responder.store.get(case.id).verdict)
    assert verdict.by == "keyless"


def test_a_home_that_once_had_a_key_goes_on_checking_for_it(tmp_path):
    plain, keyed = load_settings(tmp_path, {}), load_settings(tmp_path, {VARIABLE: OLD})
    plain.ensure_home()
    assert [_local_keys(each, False) for each in (plain, keyed, plain)] == [None, [OLD_KEY], []]


async def test_failure_messages_are_encrypted_and_still_reach_the_user(shop, server):
    retest(shop, DUPLICATE_EVENT)
    shop.sql("delete from raw.events where id = 1")
    async with connect(settings_for(shop, server.address, **{VARIABLE: OLD})) as responder:
        with pytest.raises(UserError) as stale:
            await responder.investigate()
        plain = await connect_local(server)

        async def ended():
            query = f"TaskQueue = '{responder.task_queue}' AND ExecutionStatus = 'Failed'"
            return [each.id async for each in plain.list_workflows(query)]

        [workflow_id] = await eventually(ended)
        stored = raw_bytes(await plain.get_workflow_handle(workflow_id).fetch_history())
    assert "Encoded failure" not in str(stale.value) and b"Encoded failure" in stored
    assert str(stale.value)[:25].encode() not in stored and b".py" not in stored
