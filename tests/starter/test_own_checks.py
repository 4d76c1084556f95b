import re
from pathlib import Path

import pytest

import rootcase
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub import open_catalog
from rootcase.connectors.datahub.postmortems.documents import search

DOCS = Path(__file__).parents[2] / "docs" / "python-api.md"
FAILING = "select * from {{ ref('order_lines') }}"


def test_the_documented_check_is_proven_filed_remembered_and_resolved(shop, capsys):
    example = {}
    exec(re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)[-1], example)

    (case,) = example["check_totals"](shop.root)
    assert capsys.readouterr().out == f"{case.id} proven duplicates source.shop.raw.customers\n"
    assert [check.id for check in case.checks] == ["check.shop.order_lines_matches_ledger"]
    assert case.incident_urn and case.promotable
    settings = load_settings(shop.root)
    (remembered,) = search(open_catalog(settings, Store(settings.home)))
    assert remembered.case_id == case.id and remembered.probes

    shop.sql("create or replace table raw.customers as select distinct * from raw.customers")
    assert example["check_totals"](shop.root) == []
    assert rootcase.get_case(case.id, shop.root).status == "resolved"


@pytest.mark.parametrize(
    ("name", "sql", "message"),
    [
        ("two words", FAILING, "cannot name a check"),
        ("c", "delete from {{ ref('order_lines') }}", "Give one SELECT"),
        ("c", "select 1", "reads no asset"),
        ("c", "select * from {{ ref('order_line') }}", "Did you mean `order_lines`"),
        ("c", "select totl from {{ ref('order_lines') }}", "The check c could not run"),
    ],
)
def test_one_bad_check_opens_no_case(shop, name, sql, message):
    with pytest.raises(rootcase.UserError, match=message):
        rootcase.run_checks({"sound": FAILING, name: sql}, shop.root)
    assert rootcase.list_cases(shop.root) == []
