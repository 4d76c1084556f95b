"""A test that healthy data fails: it has grown past a limit, or the test is new."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import pairwise

from sqlglot import TokenType, tokenize
from sqlglot.errors import SqlglotError

from rootcase.proof.change import History, Hypothesis, Repair, Strength
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.older import only_older_rows
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql import DIALECT
from rootcase.warehouse.template import Template

MAX_LIMITS = 6
_FIXED_LIST = re.compile(r"\bnot\s+in\s*\(\s*(date\s*)?['\d]", re.I)
_BEFORE_A_LIMIT = {TokenType.GT, TokenType.GTE, TokenType.LT, TokenType.LTE, TokenType.AND, TokenType.DATE}


def propose(inquiry: Inquiry) -> Iterator[Hypothesis]:
    for test in (inquiry.project.nodes[check.id] for check in inquiry.checks if check.kind == "test"):
        subject, older = inquiry.replayer.node_subject(test.id), only_older_rows(inquiry, test.id)
        probes = [
            (
                f"the limit of {limit}",
                Repair(
                    f"with that limit raised to {wider}",
                    code={test.id: Template.of(sql, test, inquiry.project)},
                    facts={"limit": limit, "wider": wider},
                ),
            )
            for limit, wider, sql in _raised_limits(test)
        ]
        if _FIXED_LIST.search(test.sql or ""):
            probes = [("the list of values", older)]
        clearing = next((each for each in probes if inquiry.replayer.run(subject, [each[1]]).passes), None)
        if clearing and inquiry.replayer.run(subject, [older]).passes:
            yield Hypothesis(
                test.id,
                None,
                "outgrown_check",
                f"The data has grown past {clearing[0]} in the test {test.name}",
                f"If the growth is real, widen the test in {test.path}.",
                History(
                    Strength.NONE, "The test passes on the older rows, and no fault in the newer clears it."
                ),
                probes=[clearing[1]],
                doubt="Only a person can say whether the growth is real.",
                weight=-5,
            )


def added(inquiry: Inquiry) -> Iterator[Hypothesis]:
    """A test that the healthy build did not have, and that its rows would have failed."""
    for test in (inquiry.project.nodes[check.id] for check in inquiry.checks if check.kind == "test"):
        parents = [inquiry.baseline.get(parent) for parent in test.parents]
        known = [healthy.code.tests for healthy in parents if healthy and healthy.code]
        if (
            not parents
            or not all(parents)
            or inquiry.baseline.get(test.id)
            or any(test.id in t for t in known)
        ):
            continue
        subject = inquiry.replayer.node_subject(test.id)
        if inquiry.replayer.run(subject, [only_older_rows(inquiry, test.id)]).rows:
            nothing = Template.of("SELECT 1 WHERE FALSE", test, inquiry.project)
            yield Hypothesis(
                test.id,
                None,
                "check_change",
                f"The test {test.name} is new, and the data never met it",
                f"Correct the test in {test.path}, or the data if the new rule is meant.",
                History(Strength.NONE, "The rows of the last healthy build fail it too."),
                probes=[Repair("with the test taken out", code={test.id: nothing})],
                doubt="Only a person can say whether the new rule is right.",
                weight=-5,
            )


def _raised_limits(test: Node) -> list[tuple[str, str, str]]:
    """Each constant that the test compares with, a wider one, and the SQL with that in its place."""
    sql, found = test.sql or "", []
    try:
        tokens = tokenize(sql, DIALECT)
    except SqlglotError:
        return []
    for before, token in pairwise(tokens):
        if before.token_type not in _BEFORE_A_LIMIT:
            continue
        if (
            token.token_type == TokenType.NUMBER
            and re.fullmatch(r"[\d.]+", token.text)
            and float(token.text) > 1
        ):
            wider = text = f"{float(token.text) * 2:.12g}"
        elif token.token_type == TokenType.STRING and re.fullmatch(
            r"[12]\d{3}-(0\d|1[0-2])-[0-3]\d", token.text
        ):
            wider = str(date(int(token.text[:4]), 12, 31) + timedelta(days=365))
            text = f"'{wider}'"
        else:
            continue
        found.append((token.text, wider, sql[: token.start] + text + sql[token.end + 1 :]))
    return found[-MAX_LIMITS:]
