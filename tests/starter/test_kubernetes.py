"""The manifests and the image, as far as they can be checked with no cluster and no container engine."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import typer
import yaml

from rootcase import worker
from rootcase.config.settings import SECRETS, VARIABLES, load_settings
from rootcase.config.worker import QUEUES
from rootcase.runtime.probes import LIVE, READY
from rootcase.starter.cli import app

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "deploy" / "k8s"
KUSTOMIZATION = yaml.safe_load((FOLDER / "kustomization.yaml").read_text())
CONFIG = dict(each.split("=", 1) for each in KUSTOMIZATION["configMapGenerator"][0]["literals"])
OBJECTS = [
    each for name in KUSTOMIZATION["resources"] for each in yaml.safe_load_all((FOLDER / name).read_text())
]
PODS = [each["spec"]["template"] for each in OBJECTS if each["kind"] == "Deployment"]
each_pod = pytest.mark.parametrize(
    "pod",
    [pod["spec"] for pod in PODS],
    ids=[pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in PODS],
)


def plain_env(pod):
    return CONFIG | {each["name"]: each["value"] for each in pod["containers"][0]["env"] if "value" in each}


def test_every_object_fits_the_schema_and_a_misspelt_field_would_not():
    for each in OBJECTS:
        kubernetes_validate.validate(each, "1.33", strict=True)
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(OBJECTS[1] | {"specs": {}}, "1.33", strict=True)


@pytest.mark.skipif(not shutil.which("kubectl"), reason="kubectl is not installed")
def test_kustomize_builds_it():
    built = list(yaml.safe_load_all(subprocess.check_output(["kubectl", "kustomize", FOLDER])))
    [config] = [each for each in built if each["kind"] == "ConfigMap"]
    assert config["data"] == CONFIG and len(built) == len(OBJECTS) + 1
    for each in built:
        kubernetes_validate.validate(each, "1.33", strict=True)
        if each["kind"] == "Deployment":
            [container] = each["spec"]["template"]["spec"]["containers"]
            assert container["envFrom"][0]["configMapRef"]["name"] == config["metadata"]["name"]


@each_pod
def test_its_command_exists_and_listens_where_it_is_probed(pod, monkeypatch):
    [container] = pod["containers"]
    arguments, heard = container["args"], []
    if arguments[0] == "rootcase":
        command = typer.main.get_command(app).get_command(None, arguments[1])
        given = command.make_context(arguments[1], arguments[2:]).params
        heard.append((given["host"], given["port"]))
    else:
        assert arguments[:3] == ["python", "-m", worker.__name__]
        monkeypatch.setattr(worker, "_run", lambda _, *address: heard.append(address))
        worker.main(arguments[3:])
    [port] = container["ports"]
    assert heard == [("0.0.0.0", port["containerPort"])]
    for probe, path in {"startupProbe": LIVE, "livenessProbe": LIVE, "readinessProbe": READY}.items():
        assert container[probe]["httpGet"] == {"path": path, "port": port["name"]}


@each_pod
def test_its_variables_are_settings_and_its_secrets_are_references(pod, tmp_path):
    [container] = pod["containers"]
    env = plain_env(pod)
    assert set(env) - {"HOME"} <= set(VARIABLES) - set(SECRETS)
    assert {each["name"] for each in container["env"] if "valueFrom" in each} == {"ROOTCASE_STORE_URL"}
    settings = load_settings(tmp_path, env)
    assert settings.worker.shutdown_seconds + 20 < pod["terminationGracePeriodSeconds"]
    writable = {each["mountPath"] for each in container["volumeMounts"] if not each.get("readOnly")}
    assert writable == {env["ROOTCASE_HOME"], env["HOME"]}


@each_pod
def test_it_is_confined(pod):
    [container] = pod["containers"]
    assert pod["securityContext"]["runAsNonRoot"] and container["securityContext"]["readOnlyRootFilesystem"]
    assert set(container["resources"]["limits"]) == {"cpu", "memory"}


def test_every_queue_has_a_worker_and_the_service_reaches_only_servers():
    taken = [queue for pod in PODS for queue in plain_env(pod["spec"])["ROOTCASE_WORKER_QUEUES"].split(",")]
    assert sorted(taken) == sorted(QUEUES)
    [selector] = [each["spec"]["selector"] for each in OBJECTS if each["kind"] == "Service"]
    [reached] = [pod for pod in PODS if pod["metadata"]["labels"].items() >= selector.items()]
    assert "serve" in reached["spec"]["containers"][0]["args"]


def test_the_image_has_every_extra():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    syncs = re.findall(r"uv sync.*", (ROOT / "deploy" / "Dockerfile").read_text())
    assert [set(re.findall(r"--extra (\S+)", line)) for line in syncs] == [set(extras)] * 2
