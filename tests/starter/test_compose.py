"""The compose file, as far as it can be checked with no container engine."""

import asyncio
import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from rootcase.cases.store import Store
from rootcase.worker import task_queue
from support.cli import ROOTCASE, rootcase
from support.temporal import dev_server, eventually, python_process, settings_for

ROOT = Path(__file__).parents[2]


@pytest.fixture
def config(tmp_path):
    program = [shutil.which("docker-compose")] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(program[0]) or subprocess.run([*program, "version"], capture_output=True).returncode:
        pytest.skip("Docker Compose is not installed")

    def render(*options, **changes):
        env = {"PATH": os.environ["PATH"], "ROOTCASE_PROJECT": str(tmp_path), "TEMPORAL_DB_PASSWORD": "mine"}
        env["ROOTCASE_API_TOKEN"] = "mine"
        command = [*program, "--env-file", os.devnull, *options, "config", "--format", "json"]
        done = subprocess.run(command, cwd=ROOT, env=env | changes, capture_output=True, text=True)
        return done.stderr if done.returncode else json.loads(done.stdout)

    return render


@pytest.mark.parametrize("name", ["TEMPORAL_DB_PASSWORD", "ROOTCASE_PROJECT", "ROOTCASE_API_TOKEN"])
def test_it_refuses_to_start_without(config, name):
    assert f"{name} is missing a value" in config(**{name: ""})


def test_every_port_is_on_loopback_and_clear_of_the_quickstart(config):
    services = config("--profile", "datahub")["services"].values()
    ports = [port for service in services for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert sorted(int(port["published"]) for port in ports) == [7233, 8000, 8233, 16686]


def test_secrets_have_no_defaults(config):
    secrets = {
        value
        for service in config("--profile", "datahub")["services"].values()
        for name, value in service.get("environment", {}).items()
        if name.endswith(("PASSWORD", "PWD", "SECRET", "TOKEN", "KEY"))
    }
    assert secrets == {"mine", None}


def test_datahubs_network_is_needed_only_with_its_profile(config):
    plain, joined = config(), config("--profile", "datahub")
    assert set(plain["networks"]) == {"default"}
    assert set(joined["services"]) - set(plain["services"]) == {"action"}
    assert joined["networks"]["datahub"].items() >= {"name": "datahub_network", "external": True}.items()


def test_the_pipeline_file_reads_every_variable_that_the_action_is_given(config):
    pipeline = (ROOT / "deploy" / "datahub-action.yml").read_text()
    given = config("--profile", "datahub")["services"]["action"]["environment"]
    assert {name for name in given if f"${{{name}:-" not in pipeline} == {"ROOTCASE_WEBHOOK_SECRET"}


def test_lasting_services_have_health_checks(config):
    services = config()["services"]
    unchecked = {name for name, service in services.items() if "healthcheck" not in service}
    assert unchecked == {"temporal-schema", "temporal-namespace"}


def test_worker_and_server_share_a_home_and_cannot_write_to_the_project(config):
    services = config("--profile", "datahub")["services"]
    for key in ("environment", "volumes"):
        assert services["worker"][key] == services["server"][key]
    binds = [v for service in services.values() for v in service.get("volumes", []) if v["type"] == "bind"]
    assert "/project" in {bind["target"] for bind in binds}
    assert all(bind["read_only"] and Path(bind["source"]).exists() for bind in binds)


def test_the_image_is_given_every_package():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    needed = {f"!{name.split('.')[1]}" for name in packages if "." in name}
    assert needed <= set((ROOT / ".dockerignore").read_text().splitlines())


def test_a_worker_and_a_server_share_one_home_and_queue(shop, tmp_path):
    """As in the compose file: both start at once on an empty home, outside the project."""
    with dev_server(tmp_path) as temporal:
        env = {"TEMPORAL_ADDRESS": temporal.address, "ROOTCASE_HOME": str(tmp_path / "home")}
        options = {"env": env, "cwd": shop.root, "stdout": subprocess.PIPE}
        with (
            python_process("-m", "rootcase.worker", **options) as worker,
            python_process(ROOTCASE, "serve", "--port", "0", **options) as server,
        ):
            announced = worker.stdout.readline()
            assert "serving" in server.stdout.readline()
            store = Store(tmp_path / "home")
            assert task_queue(settings_for(shop), store) in announced

            def both_poll():
                return (
                    "2 workers"
                    in rootcase("doctor", "temporal", "--json", cwd=shop.root, env=env, expect=0).stdout
                )

            asyncio.run(eventually(both_poll))
            (case,) = rootcase("investigate", "--json", cwd=shop.root, env=env, expect=1).json["incidents"]
            assert case["grade"] == "proven"

            # With the server gone, only the worker can act on a verdict given in Temporal's UI.
            server.terminate()
            assert server.wait(60) == 0
            asyncio.run(dismiss(temporal.address, store.progress(case["id"]).workflow_id))
            asyncio.run(eventually(lambda: store.get(case["id"]).status == "dismissed"))
    assert not (shop.root / ".rootcase").exists()


async def dismiss(address, workflow_id):
    from temporalio.client import Client

    client = await Client.connect(address)
    await client.get_workflow_handle(workflow_id).signal("verdict", {"decision": "dismiss", "by": "platform"})
