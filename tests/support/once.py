"""Builds that all of pytest's workers share. A session fixture alone runs once in each of them."""

import os
import shutil

from filelock import FileLock


def built_once(tmp_path_factory, name, build):
    """A folder of the caller's own, with what `build(folder)` left in the first worker that asked."""
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"once-{name}"
    done = shared.with_suffix(".done")
    with FileLock(shared.with_suffix(".lock")):
        if not done.exists():
            shutil.rmtree(shared, ignore_errors=True)
            shared.mkdir()
            build(shared)
            done.touch()
    return shutil.copytree(shared, tmp_path_factory.mktemp(name), dirs_exist_ok=True)
