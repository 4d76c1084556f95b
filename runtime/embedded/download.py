"""Finding the `temporal` program, and fetching it the first time."""

import asyncio
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import AsyncFileLock

from rootcase.errors import UserError

NAME = "temporal.exe" if sys.platform == "win32" else "temporal"
CONDA_SPEC = "temporalio-cli >=1.4,<2"
CONDA_PROGRAMS = ("micromamba", "mamba", "conda")
DOWNLOAD_SECONDS = 600.0

logger = logging.getLogger(__name__)


def cache_dir() -> Path:
    if chosen := os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA"):
        return Path(chosen).absolute() / "rootcase"
    return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache") / "rootcase"


def is_at_hand(configured: str | Path | None) -> bool:
    return any(map(shutil.which, [configured] if configured else [NAME, cache_dir() / NAME]))


async def find_cli(configured: str | Path | None = None) -> Path:
    """The setting, then PATH, then the cached copy, then a download."""
    if configured:
        if found := shutil.which(Path(configured).expanduser()):
            return Path(found).absolute()
        raise UserError(
            f"The setting temporal.cli names {configured}, which is not a program.",
            "Point it at Temporal's CLI, or remove it.",
        )
    if found := shutil.which(NAME):
        return Path(found).absolute()
    cached = cache_dir() / NAME
    if not os.access(cached, os.X_OK):
        try:
            cached.parent.mkdir(parents=True, exist_ok=True)
            async with AsyncFileLock(cached.with_name("download.lock")):
                if not os.access(cached, os.X_OK):
                    await _download(cached)
        except OSError as error:
            raise UserError(
                f"Cannot keep Temporal's CLI in {cached.parent}: {error.strerror}.",
                "Point XDG_CACHE_HOME at a writable folder, or put `temporal` on PATH.",
            ) from None
    return cached


async def _download(destination: Path) -> None:
    logger.warning("Downloading Temporal's CLI to %s. This happens once.", destination.parent)
    failures = []
    for source, fetch in (("conda-forge", _from_conda_forge), ("Temporal", _from_sdk)):
        with tempfile.TemporaryDirectory(dir=destination.parent, ignore_cleanup_errors=True) as scratch:
            try:
                fetched = await asyncio.wait_for(fetch(Path(scratch)), DOWNLOAD_SECONDS)
            except Exception as error:  # The SDK's errors share no base class.
                failures.append(f"{source} ({' '.join(str(error).split())[:150] or 'timed out'})")
            else:
                fetched.replace(destination)  # Atomic, so that a cut-off download is never found.
                return
    raise UserError(
        f"Temporal's CLI is not on PATH, and could not be downloaded from {' or '.join(failures)}.",
        "Install it (https://docs.temporal.io/cli), or set TEMPORAL_ADDRESS to use a running server.",
    )


async def _from_conda_forge(scratch: Path) -> Path:
    """First, since it also works on a network that reaches only package mirrors."""
    conda = next(filter(None, map(shutil.which, CONDA_PROGRAMS)), None)
    if conda is None:
        raise FileNotFoundError(f"none of {', '.join(CONDA_PROGRAMS)} is on PATH")
    create = ["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    done = await asyncio.to_thread(
        subprocess.run,
        [conda, *create, "--prefix", str(scratch / "env"), CONDA_SPEC],
        env=os.environ | {"CONDA_PKGS_DIRS": str(scratch / "packages")},
        capture_output=True,
        text=True,
        timeout=DOWNLOAD_SECONDS,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return _program(scratch / "env", NAME)


async def _from_sdk(scratch: Path) -> Path:
    from temporalio.testing import WorkflowEnvironment

    # The SDK downloads the program only as a part of starting it.
    await (await WorkflowEnvironment.start_local(download_dest_dir=str(scratch))).shutdown()
    return _program(scratch, "temporal*")


def _program(folder: Path, pattern: str) -> Path:
    for path in folder.rglob(pattern):
        if path.is_file() and os.access(path, os.X_OK):  # Shell completions have the same name.
            return path
    raise FileNotFoundError("the download holds no program")
