"""The embedded server's life, and the errors of a cluster that cannot be used."""

import asyncio
import os
import shutil
import socket
import subprocess
from pathlib import Path
from unittest.mock import AsyncMock

import pytest

import rootcase.worker
from rootcase.cases.models.case import Verdict
from rootcase.errors import UserError
from rootcase.runtime.embedded import download
from rootcase.worker import connect
from rootcase.workflows.incident import display
from support.temporal import (
    DUPLICATE_ORDER,
    eventually,
    filed_incidents,
    handle_of,
    listening,
    python_process,
    retest,
    settings_for,
)

pytestmark = pytest.mark.anyio
WORKER = Path(rootcase.worker.__file__)


def address_of(responder):
    return responder.client.service_client.config.target_host


async def test_a_waiting_incident_survives_its_server_being_killed_and_its_project_moved(shop, tmp_path):
    retest(shop, DUPLICATE_ORDER)
    arguments = (WORKER.name, "--project", shop.root)
    with python_process(*arguments, cwd=WORKER.parent, stdout=subprocess.PIPE) as owner:
        assert "Worker running" in owner.stdout.readline()
        async with connect(settings_for(shop)) as responder:
            assert not responder.embedded and listening(responder.ui_url.removeprefix("http://"))
            [case] = await responder.investigate()
            run_id = (await handle_of(responder, case).describe()).run_id
    await eventually(lambda: not listening(address_of(responder)))
    assert (shop.root / ".rootcase" / "temporal.json").exists()

    moved = shop.copy(tmp_path / "moved")
    shutil.rmtree(shop.root)
    async with connect(settings_for(moved)) as responder:
        decided, won = await responder.give_verdict(case.id, Verdict(decision="acknowledge"))
        assert responder.embedded and (await handle_of(responder, case).describe()).run_id == run_id
    assert won and decided.promoted and decided.causes == case.causes
    assert filed_incidents(responder.store) == {case.incident_urn}
    assert not listening(address_of(responder))

    (moved.root / ".rootcase" / "temporal.db").unlink()
    async with connect(settings_for(moved)) as responder:
        retest(moved, "delete from raw.orders where id = 3")
        assert await responder.investigate() == []
    assert responder.store.get(case.id).status == "resolved"


async def test_two_commands_at_once_take_turns(shop):
    retest(shop, DUPLICATE_ORDER)

    async def command():
        async with connect(settings_for(shop)) as responder:
            return await responder.investigate()

    first, second = await asyncio.gather(command(), command())
    assert first == second and len(first) == 1


async def test_a_cluster_without_the_search_attributes_still_works(shop, monkeypatch):
    monkeypatch.setattr("rootcase.runtime.connection.cluster._register_search_attributes", AsyncMock())
    retest(shop, DUPLICATE_ORDER)
    async with connect(settings_for(shop)) as responder:
        [case] = await responder.investigate()
        assert display.STATUS not in (await handle_of(responder, case).describe()).typed_search_attributes
        assert (await responder.give_verdict(case.id, Verdict(decision="dismiss")))[1]


async def test_an_unreachable_cluster_is_a_clear_error(shop):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(UserError, match=f"Cannot connect to Temporal at {address}"):
            async with connect(settings_for(shop, address)):
                pass


async def test_an_unknown_namespace_is_a_clear_error(shop, server):
    with pytest.raises(UserError, match="no namespace 'elsewhere'"):
        async with connect(settings_for(shop, server.address, TEMPORAL_NAMESPACE="elsewhere")):
            pass


def program(path, script="exit 0"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


async def test_a_server_that_does_not_start_says_why(shop, tmp_path):
    broken = program(tmp_path / "broken", "echo out of cheese; exit 1")
    with pytest.raises(UserError, match="did not start: out of cheese"):
        async with connect(settings_for(shop, ROOTCASE_TEMPORAL_CLI=str(broken))):
            pass


async def test_the_cli_is_found_by_setting_then_path_then_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    cached = program(tmp_path / "cache" / "rootcase" / "temporal")
    assert await download.find_cli() == cached
    on_path = program(tmp_path / "bin" / "temporal")
    assert await download.find_cli() == on_path
    assert await download.find_cli(cached) == cached
    with pytest.raises(UserError, match="not a program"):
        await download.find_cli(tmp_path / "missing")


async def test_failed_downloads_are_a_clear_error_and_leave_nothing(tmp_path, monkeypatch):
    async def offline(scratch):
        (scratch / "temporal").write_text("half")
        raise RuntimeError("no route")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", os.devnull)
    monkeypatch.setattr(download, "_from_sdk", offline)
    with pytest.raises(
        UserError,
        match=r"on PATH\) or Temporal \(no route\).*TEMPORAL_ADDRESS",
    ):
        await download.find_cli()
    assert not list(tmp_path.rglob("temporal"))


def test_the_worker_script_refuses_a_folder_that_is_missing(tmp_path, capsys):
    assert rootcase.worker.main(["--project", str(tmp_path / "missing")]) == 2
    assert "no folder" in capsys.readouterr().err
