"""The SDK's own TLS, through a front on loopback to the real server."""

import pytest

from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.errors import UserError
from rootcase.runtime.client import Responder
from rootcase.runtime.connection.cluster import reach_cluster
from rootcase.runtime.connection.tls import CA, CERT, KEY, tls_of
from rootcase.runtime.probes import Readiness
from support.tls_front import NAME, certify, tls_front

pytestmark = pytest.mark.anyio


@pytest.fixture
def trusting(tmp_path, monkeypatch):
    authority = certify(tmp_path, "ca")
    certify(tmp_path, "server", authority)
    certify(tmp_path, "client", authority)
    certify(tmp_path, "stranger", certify(tmp_path, "other-ca"))
    monkeypatch.chdir(tmp_path)
    return lambda **env: load_settings(tmp_path, {CA: "ca.pem", "TEMPORAL_TLS_SERVER_NAME": NAME} | env)


async def test_a_client_certificate_is_presented_and_the_servers_is_checked(trusting, tmp_path, server):
    async with tls_front(tmp_path, server.address) as (address, calls):
        right = {"TEMPORAL_ADDRESS": address, CERT: "client.pem", KEY: "client.key"}
        for wrong in ({CA: "other-ca.pem"}, {"TEMPORAL_TLS_SERVER_NAME": "other.test"}):
            with pytest.raises(UserError, match="a certificate was refused"):
                await reach_cluster(trusting(**right | wrong))
        for wrong in ({CERT: "", KEY: ""}, {CERT: "stranger.pem", KEY: "stranger.key"}):
            with pytest.raises(UserError, match="certificate"):
                await reach_cluster(trusting(**right | wrong))
        assert calls == []
        await reach_cluster(trusting(**right))
        assert calls[-1][":path"].endswith("/DescribeNamespace")


async def test_an_api_key_goes_with_every_call_and_readiness_follows_the_link(trusting, tmp_path, server):
    async with tls_front(tmp_path, server.address, api_key="right-key") as (address, calls):
        with pytest.raises(UserError, match="TEMPORAL_API_KEY") as refused:
            await reach_cluster(trusting(TEMPORAL_ADDRESS=address, TEMPORAL_API_KEY="wrong-key"))
        assert "wrong-key" not in str(refused.value) and calls == []
        settings = trusting(TEMPORAL_ADDRESS=address, TEMPORAL_API_KEY="right-key")
        store = Store(settings.ensure_home())
        readiness = Readiness(Responder(await reach_cluster(settings), settings, store, "queue"))
        assert await readiness.status() == "ok"
        assert calls[-1]["temporal-namespace"] == "default"
        with store.transaction() as connection:
            connection.execute("ALTER TABLE cases RENAME TO lost")
        assert await readiness.status() == "no_store"
    assert await readiness.status() == "no_temporal"


@pytest.mark.parametrize(
    ("env", "said"),
    [
        ({CERT: "client.pem"}, "needs its key"),
        ({CERT: "client.pem", KEY: "server.key"}, "not the certificate's"),
        ({CERT: "client.key", KEY: "client.pem"}, "holds no certificate"),
        ({CA: "missing.pem"}, f"{CA} names no file"),
        ({CERT: "client.pem", KEY: "-----BEGIN PRIVATE KEY-----" + "A" * 1600}, f"{KEY} names no file"),
        ({"TEMPORAL_TLS": "false"}, "is off"),
    ],
)
def test_mistakes_are_named_before_connecting(trusting, env, said):
    with pytest.raises(UserError, match=said) as refused:
        tls_of(trusting(**env).temporal)
    assert "BEGIN" not in str(refused.value)
