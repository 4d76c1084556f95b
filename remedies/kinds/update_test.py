"""Changes a test that sound data fails: its list of values, its limit, or its exact comparison."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rootcase.cases.models.finding import Cause
from rootcase.cases.wording import listed
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.tables.disclosure import withholds
from rootcase.remedies.draft import Draft, NoPatch
from rootcase.remedies.editing import files, properties
from rootcase.remedies.editing.jinja import STRING, found_once
from rootcase.remedies.kinds import advice
from rootcase.remedies.kinds.tolerance import with_tolerance
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.compile.jinja import Variant
from rootcase.warehouse.dbt.nodes import Node, TestSpec
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.sql.text import literal
from rootcase.warehouse.sql.tree import tree


def propose(inquiry: Inquiry, cause: Cause) -> Iterator[Draft]:
    nodes = inquiry.project.nodes
    tests = [nodes[check] for check in advice.checks_of(cause) if check in nodes and nodes[check].test]
    models = []
    if "new_values" in cause.facts:
        doubt = "Apply it only if the new value is valid, and the models handle it."
        listing = [node for node in tests if node.test and node.test.generic == "accepted_values"]
        # Any other test may be failing because a model loses the value, which a wider test would hide.
        if listing != tests and (models := _naming_values(inquiry, cause)):
            tests = listing
    elif "limit" in cause.facts:
        doubt = f"It moves the limit from {cause.facts['limit']} to {cause.facts['wider']}. "
        doubt += "Apply it only if the data is right."
    elif cause.kind == "rounding":
        doubt = "Sides that differ by under a billionth of their size then count as equal."
    else:
        return
    if tests:
        yield _edited(inquiry, cause, tests, f"This changes no data. {doubt}")
    if models:
        yield advice.on_models(models)


def _naming_values(inquiry: Inquiry, cause: Cause) -> list[str]:
    """The models that compare the column, or its copy in a snapshot, with values that they list."""
    lineage, below = inquiry.session.lineage, inquiry.project.downstream(cause.asset)
    return [
        node.id
        for node in inquiry.path
        if node.kind == "model"
        and any(
            origin.asset in below and origin.column == (cause.column or "").lower()
            for ref in lineage.of(node.id).literals
            for origin in lineage.origins(ref)
        )
    ]


def _edited(inquiry: Inquiry, cause: Cause, tests: list[Node], detail: str) -> Draft:
    """One patch, to each of the tests that can be edited."""
    project = inquiry.project
    texts: dict[str, str] = {}
    sources: dict[str, str] = {}
    specs: dict[str, TestSpec] = {}
    refusals = []
    for test in tests:
        try:
            if test.package != project.name:
                raise NoPatch("the test belongs to a package")
            text, spec = texts.get(test.path) or files.read(project.root, test.path), test.test
            if spec and spec.generic and spec.attached_to:
                facts = cause.facts | _as_tested(inquiry, cause, test)
                wanted = replace(spec, arguments=_arguments(spec.arguments, facts))
                texts[test.path] = properties.with_spec(text, project.nodes[spec.attached_to], spec, wanted)
                specs[test.id] = wanted
            else:
                texts[test.path] = sources[test.id] = _source(text, test, cause, project.dialect)
        except NoPatch as reason:
            refusals.append(reason)
    edited = [test for test in tests if test.id in sources or test.id in specs] or tests
    verb = "Allow for rounding in" if cause.kind == "rounding" else "Widen"
    title = f"{verb} the test{'s' * (len(edited) > 1)} {listed([test.name for test in edited], 3)}"
    assets = [test.id for test in edited]
    draft = Draft("update_test", title, detail, assets, texts, Variant(sources=sources, specs=specs))
    return draft if texts else draft.without_patch(refusals[0])


def _as_tested(inquiry: Inquiry, cause: Cause, test: Node) -> dict[str, str]:
    """The new values as the test sees them, where a model trims or recases them on the way.

    A model that lists the values may instead have put them in a catch-all, which must not be accepted.
    """
    spec, replayer = test.test, inquiry.replayer
    if not (spec and spec.generic == "accepted_values" and spec.attached_to and "new_values" in cause.facts):
        return {}
    tested = ColumnRef(spec.attached_to, (spec.column or "").lower())
    if withholds(inquiry.session, tested) or _naming_values(inquiry, cause):
        return {}
    most, failing = (
        len(json.loads(cause.facts["new_values"])),
        replayer.failing_rows(replayer.node_subject(test.id)),
    )
    query = tree("SELECT CAST(value_field AS TEXT) FROM {} AS t ORDER BY 1 LIMIT {}", failing, most + 1)
    with suppress(QueryError):
        values = [value for (value,) in inquiry.ask(query, f"the values that {test.name} lacks").rows]
        if 0 < len(values) <= most:
            return {"new_values": json.dumps(values)}
    return {}


def _source(text: str, test: Node, cause: Cause, dialect: str) -> str:
    facts = cause.facts
    if "new_values" in facts:
        found = found_once(text, rf"not\s+in\s*\(\s*{STRING}(?:\s*,\s*{STRING})*", "a list of allowed values")
        values = "".join(f", {literal(value)}" for value in json.loads(facts["new_values"]))
        return text[: found.end()] + re.sub(r"\{(?=[{%#])", "{{ '{' }}", values) + text[found.end() :]
    if "limit" in facts:
        found = found_once(text, rf"(?<!-){re.escape(facts['limit'])}(?!-)", f"the limit of {facts['limit']}")
        return text[: found.start()] + facts["wider"] + text[found.end() :]
    return with_tolerance(text, test.sql or "", dialect, cause.summary)


def _arguments(present: dict[str, Any], facts: dict[str, str]) -> dict[str, Any]:
    if "new_values" in facts:
        values = present.get("values")
        if not isinstance(values, list):
            raise NoPatch("the test's values are not written out as a list")
        numbers = all(isinstance(value, int) for value in values)
        new = [_typed(value) if numbers else value for value in json.loads(facts["new_values"])]
        return present | {"values": [*values, *(value for value in new if value not in values)]}
    if "limit" not in facts:
        raise NoPatch("the comparison is in a generic test, which other tests may share")
    keys = [key for key, value in present.items() if str(value).strip("'") == facts["limit"]]
    if len(keys) != 1:
        raise NoPatch(f"the limit of {facts['limit']} is not one of the test's arguments")
    return present | {keys[0]: _typed(str(present[keys[0]]).replace(facts["limit"], facts["wider"]))}


def _typed(text: str) -> object:
    with suppress(ValueError):
        return json.loads(text)
    return text
