import os
import subprocess
from pathlib import Path

import pytest

RUN = Path(__file__).parents[1] / "run"


def test_python_may_keep_its_bytecode(tmp_path):
    uv = tmp_path / "uv"
    uv.write_text('#!/bin/sh\necho "${PYTHONDONTWRITEBYTECODE-cleared}"\n')
    uv.chmod(0o755)
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "PYTHONDONTWRITEBYTECODE": "1"}
    assert subprocess.check_output([RUN, "cases"], env=env, text=True) == "cleared\n"


@pytest.mark.parametrize(
    ("user", "args", "installs"),
    [
        (0, [], ["apt-get"]),
        (1000, ["tests/console"], ["playwright"]),
        (0, ["tests/proof"], []),
    ],
)
def test_a_missing_chromium_is_installed_for_the_tests_that_need_it(tmp_path, user, args, installs):
    programs = {
        "id": f"echo {user}",
        "grep": "true",  # This is Debian.
        "uv": 'case "$*" in *"playwright install"*) echo playwright ;; *pytest*) echo pytest ;; esac >>log',
        "apt-get": 'case "$*" in *--no-install-recommends\\ chromium*) echo apt-get >>log ;; esac',
        "chromium": "[ -s log ]",
        "initdb": "true",
        "chromium-browser": "false",
        "google-chrome": "false",
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f'#!/bin/sh\ncd "{tmp_path}"\n{script}\n')
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([RUN, "test", *args], env=env, check=True)
    assert (tmp_path / "log").read_text().split() == [*installs, "pytest"]


@pytest.mark.parametrize(("user", "installs"), [(0, "apt-get"), (1000, "conda-forge")])
def test_a_missing_postgresql_is_installed(tmp_path, user, installs):
    programs = {
        "id": f"echo {user}",
        "ls": "[ -s log ]",  # Of Debian's folder.
        "uv": 'case "$*" in *fetch_conda*) echo conda-forge ;; *pytest*) echo pytest ;; esac >>log',
        "apt-get": 'case "$*" in *postgresql) echo apt-get >>log ;; esac',
        "pg_conftool": "true",
        "dirname": f'echo "{tmp_path}"',
        "getconf": "echo 1",
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f'#!/bin/sh\ncd "{tmp_path}"\n{script}\n')
        (tmp_path / name).chmod(0o755)
    subprocess.run([RUN, "test", "tests/cases"], env={"PATH": str(tmp_path)}, check=True)
    assert (tmp_path / "log").read_text().split() == [installs, "pytest"]
