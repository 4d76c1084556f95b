import asyncio
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rootcase

DOCS = Path(__file__).parents[2] / "docs" / "python-api.md"


def test_the_documented_example_runs(shop, monkeypatch, capsys):
    monkeypatch.chdir(shop.root)
    exec(re.search(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)[1], {})
    assert "proven source.shop.raw.customers" in capsys.readouterr().out

    (case,) = rootcase.list_cases()
    assert isinstance(case, rootcase.Case)
    assert case.promoted
    assert rootcase.get_case(case.id[:4], shop.root) == case
    again = rootcase.acknowledge(case.id)
    assert (again.verdict, again.promoted) == (case.verdict, case.promoted)
    with pytest.raises(rootcase.UserError, match="already acknowledged"):
        rootcase.dismiss(case.id)


def test_it_works_inside_a_running_event_loop(shop):
    async def notebook():
        (case,) = rootcase.investigate(shop.root, dbt=rootcase.DbtOptions(target="dev"))
        return rootcase.dismiss(case.id, shop.root, reason="Known")

    assert asyncio.run(notebook()).status == "dismissed"


def test_every_public_name_exists_and_is_documented():
    for name in rootcase.__all__:
        assert getattr(rootcase, name).__name__ == name
        assert f"`{name}" in DOCS.read_text()
    assert not hasattr(rootcase, "Desk")


def test_importing_the_package_loads_nothing():
    program = "import sys, rootcase; print([name for name in sys.modules if name.startswith('rootcase.')])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
