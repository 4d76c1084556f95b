"""Seeded mutation of valid input. `FUZZ_SCALE` multiplies the rounds, and `FUZZ_SEED` picks other ones."""

import copy
import os
import re
import traceback
from collections import Counter
from random import Random

from rootcase.errors import UserError

PIECES = (
    *"'\"`\\/()[]{}<>,.;:=*%_-#&|~@$?! \t\n\r\0\x1a\x7f\x85\xa0\u2028\u200b\u202e\ufeff",
    *("İ", "ß", "ǅ", "e\u0301", "订单", "заказ", "طلب", "😀", "²", "٣", "\ud83d"),
    *("--", "/*", "*/", "$$", "{{", "}}", "{%", "../", "~", "~nobody-here/", "C:\\", "\r\n", "''", "```"),
    *("0", "-1", "1e999", "9" * 30, "null", "a", "x" * 300),
)
VALUES = (
    None,
    True,
    False,
    0,
    -1,
    1.5,
    2**31,
    2**63,
    10**400,
    1e308,
    "",
    " ",
    [],
    {},
    [None],
    [[]],
    {"": {}},
)
_TOKEN = re.compile(r"'[^']*'|\"[^\"]*\"|\w+|\s+|.", re.DOTALL)


class Unjudged(Exception):
    pass


def text(rng, *, storable=False):
    """`storable` leaves out what no database holds: NUL, and half a character."""
    made = "".join(rng.choices(PIECES, k=rng.randint(1, 5)))
    return re.sub("[\0\ud83d]", "?", made) if storable else made


def reworded(rng, given, words=PIECES):
    """The text with a few tokens dropped, repeated, replaced or added."""
    tokens = _TOKEN.findall(given) or [""]
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        at = rng.randrange(len(tokens))
        word, own = rng.choice(words), tokens[at]
        tokens[at] = rng.choice(("", word, word, own + word, own + word, own.upper(), rng.choice(tokens)))
    return "".join(tokens)


def mutated(rng, document):
    """A copy of JSON-like data with a few values dropped, edited, moved or given another type."""
    root = [copy.deepcopy(document)]
    for _ in range(rng.choice((1, 1, 2, 3))):
        places = list(_places(root))
        holder, key = rng.choice(places)
        value, how = holder[key], rng.randrange(8)
        if how == 0 and holder is not root:
            del holder[key]
        elif how == 1 and isinstance(holder, dict):
            holder[rng.choice((str(key).upper(), text(rng)))] = holder.pop(key)
        elif how == 2:
            other, its_key = rng.choice(places)
            holder[key] = copy.deepcopy(other[its_key])
        elif how == 3:
            holder[key] = rng.choice(([value], text(rng)))
        elif how < 7 and isinstance(value, str):
            holder[key] = reworded(rng, value)
        else:
            holder[key] = copy.deepcopy(rng.choice(VALUES))
    return root[0]


def _places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from _places(value)


def fuzz(make, check, rounds, refusal=UserError):
    """Check `make(rng)` each round. Fails with the shortest input for each place that raised.

    `check` raises `Unjudged` for an input that has no right answer. Some must be judged and accepted.
    """
    seed, outcomes, failures = os.environ.get("FUZZ_SEED", "0"), Counter(), {}
    for number in range(rounds * int(os.environ.get("FUZZ_SCALE", "1"))):
        given = make(Random(f"{seed}/{number}"))
        try:
            check(given)
            outcomes["accepted"] += 1
        except Unjudged:
            outcomes["unjudged"] += 1
        except refusal as error:
            assert str(error), given
            outcomes["refused"] += 1
        except Exception as error:
            outcomes["failed"] += 1
            frames = [f for f in traceback.extract_tb(error.__traceback__) if "/lib/python" not in f.filename]
            place = f"{type(error).__name__} at {frames[-1].filename}:{frames[-1].lineno}"
            failures.setdefault(place, []).append(f"{str(error)[:300]!a}, round {number}: {given!a:.600}")
    print(dict(outcomes))
    if failures:
        raise AssertionError("".join(f"\n{place}: {min(each, key=len)}" for place, each in failures.items()))
    assert outcomes["accepted"] >= rounds / 20, outcomes
