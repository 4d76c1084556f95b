"""Copies the TPC-H dbt project into a folder. The demo's `run_dbt` builds it."""

from pathlib import Path

from rootcase.warehouse.demo import builder

WAREHOUSE_FILE = "wholesale.duckdb"
"""As named in the project's profiles.yml."""


def create_project(folder: Path) -> None:
    """Copy the project into a new or empty folder."""
    builder.create_project(folder, Path(__file__).parent / "project")
