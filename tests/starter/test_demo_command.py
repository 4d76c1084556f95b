import os
import pty
import re
import signal
import subprocess
import sys

import httpx
import pytest
from filelock import FileLock

from rootcase.runtime.embedded.server import LOCK
from rootcase.scenarios.catalog import all_scenarios
from support.cli import ROOTCASE, refused, rootcase


def test_the_demo_replaces_an_earlier_one_offers_the_verdict_and_serves_until_ctrl_c(tmp_path):
    folder = tmp_path / "rootcase-demo"
    (folder / "target").mkdir(parents=True)
    (folder / "left-over").touch()
    (folder / ".rootcase-demo").touch()
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"what?\na\n")
    env = {**os.environ, "DBT_TARGET": "the-users-own", "NO_COLOR": "1"}
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen([ROOTCASE, "demo", "--port", "0"], cwd=tmp_path, env=env, **streams) as demo:
        os.close(terminal)
        screen, inbox = b"", None
        with pytest.raises((OSError, EOFError)):
            while chunk := os.read(keyboard, 4096):
                screen += chunk
                if inbox is None and (
                    url := re.search(rb"(?s)Still serving.*?(http\S+)/#token=([\w-]+)[^\w-]", screen)
                ):
                    signed = {"Authorization": b"Bearer " + url[2]}
                    inbox = httpx.get(f"{url[1].decode()}/api/inbox", headers=signed, trust_env=False).json()
                    demo.send_signal(signal.SIGINT)
            raise EOFError
    os.close(keyboard)
    shown = screen.decode()
    assert demo.returncode == 0, shown
    assert shown.index("set-up") < shown.index("PROVEN") < shown.index("The demo worked")
    assert shown.index("http://127.0.0.1:") < shown.index("set-up")
    assert [row["status"] for row in inbox["cases"]] == ["acknowledged"]
    assert shown.count("Your verdict") == 2
    assert not (folder / "left-over").exists()
    assert (folder / ".gitignore").read_text() == "*\n"
    (case,) = rootcase("cases", "--json", cwd=folder, expect=0).json["incidents"]
    assert case["status"] == "acknowledged"
    assert case["promoted"]
    (cause,) = case["causes"]
    assert (cause["grade"], cause["kind"]) == ("proven", "duplicates")
    assert "location_id = 3" in cause["summary"] and "location_id = 3" in " ".join(shown.split())


@pytest.mark.parametrize("option", ["--dir", "--project"])
def test_a_folder_that_is_not_a_demo_is_left_alone(tmp_path, option):
    (tmp_path / "dbt_project.yml").write_text("name: mine")
    assert "left as it is" in refused("demo", option, tmp_path, cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["dbt_project.yml"]


def test_a_demo_that_is_in_use_is_not_replaced(tmp_path):
    (tmp_path / ".rootcase-demo").touch()
    with FileLock(tmp_path / ".rootcase" / LOCK):
        assert "is using the demo" in refused("demo", "--dir", tmp_path, cwd=tmp_path)


def test_scenarios_are_listed_without_building_anything(tmp_path):
    listed = rootcase("demo", "--list", "--json", cwd=tmp_path, expect=0).json["scenarios"]
    assert [scenario["name"] for scenario in listed] == list(all_scenarios())
    assert list(tmp_path.iterdir()) == []


def test_without_dbt_it_names_the_extra(tmp_path):
    program = "import sys; sys.modules['dbt'] = None; from rootcase.starter.cli import main; sys.exit(main())"
    done = subprocess.run(
        [sys.executable, "-c", program, "demo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "`demo` extra" in done.stderr
