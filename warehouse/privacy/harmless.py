"""Shows a column to be harmless: a measure, a time, a category, a lookup's code, or a key that means nothing
outside. Every test runs in the warehouse, and only counts come back."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from rootcase.warehouse.connection import Rows
from rootcase.warehouse.sql.tree import Expr, count_if, stacked, tree

FIRST_ROWS = 20_000
MAX_CATEGORIES = 60
MAX_LOOKUP_ROWS = 200
BATCH = 30

_HINT = re.compile(
    r"(?!(?:is|has|n|num|count|total)_)(?:.*_)?(?:"
    r"(?:first|last|full|given|family|middle|maiden|sur|fore|user|nick|customer|client|employee|patient)_?name"
    r"|e?_?mail|(?:tele)?phone|mobile|msisdn|fax|ssn|social_security|passport|iban|routing|cvv|pan"
    r"|(?:account|card|licen[cs]e)_(?:no|nr|num|number)|(?:national|tax|session)_id"
    r"|token|secret|password|passwd|pwd|credentials?|(?:api|access|private)_?key"
    r"|address|addr|street|zip|post(?:al_?)?code|ip|latitude|longitude|lat|lon|lng"
    r"|birth(?:_?date|_?day)?|dob|salary|gender|religion|ethnicity|diagnosis"
    r")(?:_?(?:no|nr|num|number|id|hash|code|\d+))?"
)
_KEY_NAME = re.compile(r".*(?:_id|_sk|key|code|uuid)|id")
# These are also run by the warehouse, so they keep to what RE2, PostgreSQL and Python share.
_SECRET = (
    r"@|[0-9]([ .()/-]{0,2}[0-9]){6}|([0-9]{1,3}[.]){3}[0-9]|[0-9][A-Za-z]+[0-9]+[A-Za-z]+[0-9]"
    r"|[A-Za-z0-9]{20}|.{60}"
)
"""An address, seven digits, a token, or more text than a label has."""
_NAME = r"^[^a-z0-9 ][^ ]*( [^ ]+){0,2} [^a-z0-9 ][^ ]*$"
"""Two to four words, of which the first and the last are capitalised."""
_CODE = r"^ *([A-Z]{1,4}|([A-Z]{1,4}[-_#]?)?[0-9]{1,6}([.]0)?) *$"
_KEY = r"^ *(([A-Za-z]{1,6}[-_#]?)?[0-9]{1,9}|[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}) *$"
_WORD = r"^ *([a-z0-9_.-]+|[A-Z0-9_. -]+) *$"
_EPOCH = (1.42e9, 2e9)
"""The years 2015 to 2033, in seconds. Phone numbers of ten digits start above that."""

Ask = Callable[[Expr, str], Rows]


class Candidate(NamedTuple):
    name: str
    value: Expr
    leads: bool = False
    """It is the table's first column."""


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower()


def suggests_a_person(name: str) -> bool:
    """Or a secret. A name can only hold a column back."""
    return bool(_HINT.fullmatch(_words(name)))


def looks_personal(literal: str) -> bool:
    return not re.match(r"\d{4}-\d\d-\d\d", literal) and any(
        re.search(each, literal) for each in (_SECRET, _NAME)
    )


def _is_key(candidate: Candidate) -> bool:
    return bool(_KEY_NAME.fullmatch(_words(candidate.name)))


def _first(source: Expr) -> Expr:
    return tree("SELECT * FROM {} AS t LIMIT {}", source, FIRST_ROWS)


def _batches(candidates: Sequence[Candidate]) -> Iterator[Sequence[Candidate]]:
    return (candidates[start : start + BATCH] for start in range(0, len(candidates), BATCH))


def identifiers(ask: Ask, source: Expr, numbers: Sequence[Candidate]) -> set[str]:
    """Those that may be phone or account numbers: long whole numbers of one length, which are not round."""
    found = set()
    for batch in _batches([each for each in numbers if not _is_key(each)]):
        cells = [cell for each in batch for cell in _number_traits(each.value)]
        row = ask(tree("SELECT {} FROM {} AS t", cells, _first(source)), "which numbers are measures").one
        for each, long, spread in zip(batch, row[::2], row[1::2], strict=True):
            if (long or 0) > 0.5 and (spread or 0) < 0.5:
                found.add(each.name)
    return found


def _number_traits(value: Expr) -> list[Expr]:
    size = tree("abs(CAST({} AS DOUBLE))", value)
    times = [(_EPOCH[0] * unit, _EPOCH[1] * unit) for unit in (1, 1e3, 1e6)] + [(19_500_101, 20_501_231)]
    dated = " OR ".join(f"{{0}} BETWEEN {low:.0f} AND {high:.0f}" for low, high in times)
    long = tree(
        f"{{0}} >= 1e6 AND {{0}} = floor({{0}}) AND {{0}} <> floor({{0}} / 100) * 100 AND NOT ({dated})", size
    )
    return [tree("avg(CAST({} AS INT))", long), tree("var_pop(length(CAST({} AS TEXT)))", value)]


def other_texts(ask: Ask, source: Expr, texts: Sequence[Candidate]) -> set[str]:
    """Those that are not shown to be a category, a code or a key."""
    verdicts = dict(_judged(ask, _first(source), texts))
    # What the first rows take for a category gets a list of all its values, so all of them are looked at.
    again = [each for each in texts if verdicts.get(each.name) == "perhaps"]
    verdicts |= dict(_judged(ask, source, again))
    return {name for name, verdict in verdicts.items() if verdict == "other"}


def _judged(ask: Ask, rows: Expr, texts: Sequence[Candidate]) -> Iterator[tuple[str, str]]:
    traits = [count_if(tree("regexp_matches(v, {})", each)) for each in (_SECRET, _NAME, _CODE, _KEY, _WORD)]
    for batch in _batches(texts):
        values = stacked(
            [
                tree(
                    "SELECT {} AS i, {} AS v, count(*) AS n FROM {} AS t GROUP BY 2", index, each.value, rows
                )
                for index, each in enumerate(batch)
            ]
        )
        select = (
            "SELECT i, sum(n), count(v), sum(CASE WHEN v IS NOT NULL THEN n END), {} FROM {} AS t GROUP BY i"
        )
        found = ask(tree(select, traits, values), "which texts are categories, codes or keys").rows
        for index, total, distinct, filled, secret, names, codes, keys, words in found:
            each = batch[index]
            plain = not secret and names <= 0.8 * distinct
            shared = distinct <= MAX_CATEGORIES and (filled or 0) >= 2 * distinct
            looked_up = each.leads and total <= MAX_LOOKUP_ROWS and words >= 0.8 * distinct
            keyed = keys >= 0.98 * distinct and (_is_key(each) or (each.leads and not secret))
            if not (keyed or (plain and (shared or looked_up or codes >= 0.98 * distinct))):
                yield each.name, "other"
            else:
                yield (
                    each.name,
                    "perhaps" if distinct <= MAX_CATEGORIES and total == FIRST_ROWS else "harmless",
                )
