"""A dbt unit test as a check like any other: a SELECT over its model, which is computed from fixtures."""

import json
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from rootcase.warehouse.dbt.artifacts import Json
from rootcase.warehouse.dbt.compile.files import CTE_PREFIX, inlined_models, posix
from rootcase.warehouse.dbt.nodes import Node, TestSpec
from rootcase.warehouse.sql.text import ident, literal

ACTUAL = "unit_test_actual"


def with_unit_tests(nodes: dict[str, Node], entries: Mapping[str, Json], results: Mapping[str, Json]) -> None:
    """Adds those that ran. Production builds mostly leave them out, which must not count as a gap."""
    for key, entry in entries.items():
        tested = [each for each in (entry.get("depends_on") or {}).get("nodes") or () if each in nodes]
        if key not in results or not tested:
            continue
        model, compiled = nodes[tested[0]], str(results[key].get("compiled_code") or "")
        fixtures, own = _taken_apart(nodes, model, compiled)
        plain = own is not None and not any((entry.get("overrides") or {}).values())
        if plain and not (results.get(model.id) or {}).get("compiled_code"):
            # dbt skips the model of a failed unit test, so its compiled file is from older code.
            nodes[model.id] = model = replace(model, sql=own)
        differing = comparison(entry["expect"]) if compiled else None
        rows = f"select * from {model.relation.sql}" if plain and model.relation else compiled
        nodes[key] = Node(
            id=key,
            kind="test",
            name=entry["name"],
            package=entry["package_name"],
            path=str(posix(entry["original_file_path"])),
            parents=(model.id,),
            sql=differing and f"with {ACTUAL} as (\n{rows if plain else _unprefixed(rows)}\n)\n{differing}",
            test=TestSpec(fixtures=fixtures if plain else {}),
        )


def _unprefixed(sql: str) -> str:
    """So that its fixtures are not taken for ephemeral models."""
    return sql.replace(CTE_PREFIX, "fixture_")


def _taken_apart(nodes: Mapping[str, Node], model: Node, compiled: str) -> tuple[dict[str, str], str | None]:
    """Each input's fixture, and the model's SQL over its real inputs if every one of them is known."""
    inlined, fixtures = inlined_models(compiled), {}
    if not inlined:
        return {}, None
    first, last = min(span[0] for span in inlined.values()), max(span[2] for span in inlined.values())
    before, after = compiled[:first], compiled[last + 1 :].lstrip()
    sql = before + after[1:] if after.startswith(",") else before.rstrip()[: -len("with")] + after
    for parent in sorted((nodes[each] for each in model.parents), key=lambda node: -len(node.label)):
        names = (parent.label.replace(".", "__"), parent.name, str(parent.config.get("alias")))
        name = next((CTE_PREFIX + each for each in names if CTE_PREFIX + each in inlined), None)
        if name is None:
            return {}, None
        _, opening, closing = inlined[name]
        fixtures[parent.id] = compiled[opening + 1 : closing]
        sql = sql.replace(name, parent.relation.sql) if parent.relation else sql
    return fixtures, sql if len(fixtures) == len(inlined) else None


def comparison(expect: Json) -> str | None:
    """A row for each expected one that comes the wrong number of times. Row 0 stands for all the others."""
    rows = expect.get("rows")
    if isinstance(rows, str):
        with suppress(SqlglotError):
            query = parse_one(rows)
            if expect.get("format") == "sql" and isinstance(query, exp.Query):
                ours = f"(select {', '.join(query.named_selects)} from {ACTUAL})"
                return f"({ours} except all (\n{rows}\n)) union all ((\n{rows}\n) except all {ours})"
        return None
    wanted = Counter(json.dumps(row, sort_keys=True) for row in rows or ())
    names = list(dict.fromkeys(name for row in rows or () for name in row))
    tests = {
        " and ".join(_equals(name, json.loads(row).get(name)) for name in names) or "true": times
        for row, times in wanted.items()
    }
    tests = {f"not ({' or '.join(tests) or 'false'})": 0, **tests}
    return "\nunion all ".join(
        f"select {number} as expected_row, {times} as times_expected, count(*) as times_found "
        f"from {ACTUAL} where {test} having count(*) <> {times}"
        for number, (test, times) in enumerate(tests.items())
    )


def _equals(name: str, value: object) -> str:
    """A quoted literal takes the type of the column that it is compared with, as dbt's cast gives it."""
    column = name if name.isidentifier() else ident(name)
    return f"{column} is not distinct from {'null' if value is None else literal(str(value))}"
