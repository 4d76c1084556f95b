import os
import subprocess
from pathlib import Path

RUN = Path(__file__).parents[1] / "run"


def test_python_may_keep_its_bytecode(tmp_path):
    uv = tmp_path / "uv"
    uv.write_text('#!/bin/sh\necho "${PYTHONDONTWRITEBYTECODE-cleared}"\n')
    uv.chmod(0o755)
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "PYTHONDONTWRITEBYTECODE": "1"}
    assert subprocess.check_output([RUN, "cases"], env=env, text=True) == "cleared\n"
