"""Installs a package of conda-forge into a folder: `fetch_conda.py FOLDER PACKAGE`."""

import asyncio
import sys
import tempfile
from pathlib import Path

import rattler


async def fetch(prefix, package):
    with tempfile.TemporaryDirectory() as scratch:
        records = await rattler.solve(
            ["conda-forge"],
            [package],
            gateway=rattler.Gateway(cache_dir=Path(scratch, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=Path(scratch, "packages"), show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(Path(sys.argv[1]), sys.argv[2]))
