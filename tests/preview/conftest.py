import shutil

import pytest

from support.edits_to_check import build, build_club
from support.once import built_once
from support.projects import DbtProject


@pytest.fixture
def shop(tmp_path_factory, tmp_path):
    return DbtProject(built_once(tmp_path_factory, "checked", build)).copy(tmp_path / "shop")


@pytest.fixture
def club(tmp_path_factory, tmp_path):
    """In a folder of its repository, beside a local package."""
    shutil.copytree(built_once(tmp_path_factory, "checked_club", build_club), tmp_path / "repo")
    root = tmp_path / "repo/the club"
    shutil.rmtree(root / "dbt_packages/shared")
    (root / "dbt_packages/shared").symlink_to(root.parent / "shared code")
    return DbtProject(root)
