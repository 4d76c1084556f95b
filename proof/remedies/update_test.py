"""Widens a test that sound data has outgrown."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rootcase.cases.finding import Cause
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.remedies import files, properties
from rootcase.proof.remedies.draft import Draft, NoPatch
from rootcase.warehouse.dbt.compile_jinja import Variant
from rootcase.warehouse.dbt.nodes import Node


def propose(inquiry: Inquiry, cause: Cause) -> Iterator[Draft]:
    tests = [node for replay in cause.replays if (node := inquiry.project.nodes.get(replay.check))]
    listing = [node for node in tests if node.test and node.test.generic == "accepted_values"]
    if cause.kind == "outgrown_check" and cause.asset in inquiry.project.nodes:
        test, doubt = inquiry.project.nodes[cause.asset], "Apply it only if the growth is real."
    elif "new_values" in cause.facts and listing:
        test, doubt = listing[0], "Apply it only if the new value is valid, and the models handle it."
    else:
        return
    draft = Draft("update_test", f"Widen the test {test.name}", f"This changes no data. {doubt}", [test.id])
    try:
        yield _widened(inquiry, cause, test, draft)
    except NoPatch as reason:
        yield draft.without_patch(reason)


def _widened(inquiry: Inquiry, cause: Cause, test: Node, draft: Draft) -> Draft:
    project, spec, facts = inquiry.project, test.test, cause.facts
    if not facts or test.package != project.name:
        raise NoPatch("only a person can say what the test should allow")
    text = files.read(project.root, test.path)
    if spec and spec.generic and spec.attached_to:
        wanted = replace(spec, arguments=_arguments(spec.arguments, facts))
        text = properties.with_spec(text, project.nodes[spec.attached_to], spec, wanted)
        draft.variant = Variant(specs={test.id: wanted})
    else:
        limit = rf"(--[^\n]*|\{{#.*?#\}}|/\*.*?\*/)|(?<![\w.-]){re.escape(facts['limit'])}(?![\w.-])"
        places = [found for found in re.finditer(limit, text, re.DOTALL) if not found[1]]
        if len(places) != 1:
            raise NoPatch(f"the limit of {facts['limit']} is not written just once in {test.path}")
        text = text[: places[0].start()] + facts["wider"] + text[places[0].end() :]
        draft.variant = Variant(sources={test.id: text})
    draft.files = {test.path: text}
    return draft


def _arguments(present: dict[str, Any], facts: dict[str, str]) -> dict[str, Any]:
    if "new_values" in facts:
        values = present.get("values")
        if not isinstance(values, list):
            raise NoPatch("the test's values are not written out as a list")
        numbers = all(isinstance(value, int) for value in values)
        new = [_typed(value) if numbers else value for value in json.loads(facts["new_values"])]
        return present | {"values": [*values, *new]}
    keys = [key for key, value in present.items() if str(value).strip("'") == facts["limit"]]
    if len(keys) != 1:
        raise NoPatch(f"the limit of {facts['limit']} is not one of the test's arguments")
    return present | {keys[0]: _typed(str(present[keys[0]]).replace(facts["limit"], facts["wider"]))}


def _typed(text: str) -> object:
    with suppress(ValueError):
        return json.loads(text)
    return text
