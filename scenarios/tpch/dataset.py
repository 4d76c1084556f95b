"""The TPC-H tables as Parquet files, generated once for each scale factor."""

import shutil
import subprocess
import sysconfig
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from filelock import FileLock

from rootcase.errors import UserError
from rootcase.runtime.embedded.download import cache_dir

_TOOL = "tpchgen-cli"


def dataset(scale: float) -> Path:
    """The folder that holds one file for each table."""
    program = shutil.which(_TOOL, path=sysconfig.get_path("scripts")) or _TOOL
    try:
        folder = cache_dir() / "tpch" / f"{version(_TOOL)}-{scale:g}"
    except PackageNotFoundError:
        raise UserError(
            f"The TPC-H project needs {_TOOL}, which is not installed.",
            "Install Rootcase with its `demo` extra.",
        ) from None
    try:
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.parent / "generate.lock"):
                if not folder.exists():
                    _generate(program, scale, folder)
    except OSError as error:
        raise UserError(
            f"Cannot generate the TPC-H data in {folder}: {error}.",
            "Point XDG_CACHE_HOME at a writable folder.",
        ) from error
    return folder


def _generate(program: str, scale: float, folder: Path) -> None:
    """The folder appears only when it is whole."""
    partial = folder.with_name("partial")
    shutil.rmtree(partial, ignore_errors=True)
    command = [program, "parquet", "--quiet", f"--scale-factor={scale:g}", f"--output-dir={partial}"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode:
        raise UserError(f"{_TOOL} could not generate the TPC-H data. It said:\n{process.stderr}")
    partial.rename(folder)
