"""Installs conda-forge's PostgreSQL into a folder, where `./run test` cannot use apt."""

import asyncio
import sys
import tempfile
from pathlib import Path

import rattler


async def fetch(prefix):
    with tempfile.TemporaryDirectory() as scratch:
        records = await rattler.solve(
            ["conda-forge"],
            ["postgresql >=15"],
            gateway=rattler.Gateway(cache_dir=Path(scratch, "index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=Path(scratch, "packages"), show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(Path(sys.argv[1])))
