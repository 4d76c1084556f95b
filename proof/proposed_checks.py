"""Holds a proposal against the check: it may not repeat it, copy from it, or hide rows from it."""

from contextlib import suppress
from dataclasses import dataclass

import sqlglot
from sqlglot import TokenType
from sqlglot.errors import TokenError

from rootcase.cases.finding import Check
from rootcase.proof.hypothesis import Repair
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.proposed_rows import Suspect
from rootcase.warehouse.confined import Refused
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.sql import DIALECT, ident

NEUTRAL = {0.0, 1.0}
"""Numbers that are in too much SQL to have been taken from any."""


@dataclass(frozen=True)
class Compared:
    """What a check decides on."""

    columns: set[ColumnRef]
    """At their origins, without those that only join or filter on the way."""
    strings: set[str]
    numbers: set[float]


def compared(inquiry: Inquiry, check: Check) -> Compared:
    nodes, traced = inquiry.project.nodes, inquiry.traced(check)
    stack = list(traced.steers) if traced else []
    if traced and check.kind == "model":
        stack += [ref for derivation in traced.columns.values() for ref in derivation.feeds]
    seen = set(stack)
    while stack:
        ref = stack.pop()
        if nodes[ref.asset].kind not in ("source", "seed"):
            derivation = inquiry.session.lineage.derivation(ref)
            stack += (derivation.feeds | derivation.steers) - seen
            seen.update(stack)
    found = Compared({ref for ref in seen if nodes[ref.asset].kind in ("source", "seed")}, set(), set())
    sql = check.invariant.sql if check.invariant else nodes[check.id].sql or ""
    with suppress(TokenError):
        for token in sqlglot.tokenize(sql, DIALECT):
            if token.token_type == TokenType.STRING:
                found.strings.add(token.text.lower())
            if token.token_type in (TokenType.STRING, TokenType.NUMBER):
                with suppress(ValueError):
                    found.numbers.add(float(token.text))
    return found


def refuse_borrowing(inquiry: Inquiry, check: Check, suspect: Suspect) -> None:
    its, holds = compared(inquiry, check), suspect.holds
    strings, numbers = {each.lower() for each in holds.strings}, set(holds.numbers)
    if its.columns <= {ColumnRef(suspect.table.id, column.lower()) for column in holds.columns}:
        nothing_new = strings <= its.strings and numbers <= its.numbers
        # With no repair, any rule over all that the check compares is the check in other words.
        if nothing_new or _worded(strings & its.strings) or not suspect.repair:
            raise Refused("The invariant restates the check. Say what is wrong with the values.")
    if (repair := suspect.repair) and check.kind != "model":
        quoted = _worded({each.lower() for each in repair.strings} & its.strings)
        if quoted or (set(repair.numbers) & its.numbers) - NEUTRAL:
            raise Refused("The repair takes a value from the check.")


def refuse_hiding(inquiry: Inquiry, check: Check, repair: Repair) -> None:
    """A changed value can drop its row at a later join or filter, which is deletion by other means."""
    replayer, below = inquiry.replayer, inquiry.project.downstream(*repair.assets)
    for asset in sorted((below & inquiry.reads[check.id].keys()) - repair.assets):
        node = inquiry.project.nodes[asset]
        if node.kind == "model" and replayer.template(asset):
            rows = replayer.node_subject(asset)
            counts = [
                f"(SELECT count(*) FROM (\n{replayer.failing_rows(rows, [repair], control=control)}\n)) "
                f"AS {ident(name)}"
                for name, control in (("without", True), ("with", False))
            ]
            if replayer.run(rows, [repair], control=True).passes:
                before, after = inquiry.ask(f"SELECT {', '.join(counts)}", f"rows of {node.label}").one
                if after < before:
                    raise Refused(f"The repair makes rows vanish from {node.label}.")


def _worded(strings: set[str]) -> bool:
    return any(character.isalnum() for string in strings for character in string)
