"""Each incident earns the causes that it does on DuckDB, and every query of the engine's gets an answer."""

import re

import pytest

from conformance.incidents import FAULTS, VALID
from support.shop import named

pytestmark = pytest.mark.long


@pytest.mark.parametrize("incident", [*FAULTS, *VALID])
def test_the_same_causes(site, reference, incident):
    for shop in (site, reference):
        shop.more_days((FAULTS | VALID)[incident])
    (findings, log), (expected, _) = site.investigate(), reference.investigate()
    print(len(log), "queries", *(f"{q.purpose}: {q.error}\n{q.sql[:3000]}" for q in log if q.error), sep="\n")
    assert [limit for finding in findings for limit in finding.limits if "no answer" in limit] == []
    assert folded(findings) == folded(expected) != []
    assert followed(findings) >= followed(expected)
    if incident in VALID:
        assert all(each.grade == "verified" and each.assumption for f in findings for each in f.causes)
    else:
        assert {cause[0] for cause in named(findings)} == {re.search(r"raw\.(\w+)", FAULTS[incident])[1]}


def followed(findings):
    return {each.asset for finding in findings for each in finding.slices if not each.whole}


def folded(findings):
    """Snowflake has its columns' names in upper case."""
    return [(table, column and column.lower(), *rest) for table, column, *rest in named(findings)]
