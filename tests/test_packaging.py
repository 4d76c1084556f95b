"""The repository root is the package, so setuptools can silently drop a file or ship a stray one."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ROOT_FILES = {"__init__.py", "errors.py", "py.typed", "worker.py"}


def source_files():
    """What git tracks, or would: a new file is checked before it is committed."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return {name for name in names if (ROOT / name).is_file()}


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="git says which files belong to the project")
def test_the_wheel_holds_every_file_of_the_packages_and_no_other(tmp_path):
    files = source_files()
    # Built from a copy, since setuptools would reuse what an earlier build left in the checkout.
    for name in files:
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / name, tmp_path / "source" / name)
    uv = os.environ.get("UV", "uv")
    subprocess.run([uv, "build", "--quiet", "--out-dir", tmp_path, tmp_path / "source"], check=True)

    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    packages = {name.split("/")[0] for name in files if name.count("/") == 1 and name.endswith(".py")} - {
        "tests"
    }
    expected = ROOT_FILES | {name for name in files if name.split("/")[0] in packages}
    assert shipped == {f"rootcase/{name}" for name in expected}
