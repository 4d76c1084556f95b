"""Reads `Does X depend on Y?`. Only a shape that the language lists says which end is which."""

import re
from collections.abc import Mapping, Sequence

from rootcase.console.ask.words import parts

_ENDS = {"U": "upstream", "D": "downstream"}


class Relations:
    """docs/contributing.md describes the shapes."""

    def __init__(self, table: Mapping[str, str]) -> None:
        end = _piece(table["end"])
        self._shapes = [
            re.compile(
                "".join(f"(?P<{_ENDS[each]}>{end})" if each in _ENDS else _piece(each) for each in pieces)
            )
            for pieces in map(str.split, table["shapes"].split(","))
        ]

    def ends(self, said: Sequence[tuple[str, str]]) -> tuple[int, int] | None:
        """Where the upstream and the downstream end are, if a shape takes all of these symbols and texts."""
        line = "".join(f"{symbol}:{'_'.join(parts(text))} " for symbol, text in said)
        found = {
            (line.count(" ", 0, match.start("upstream")), line.count(" ", 0, match.start("downstream")))
            for shape in self._shapes
            if (match := shape.fullmatch(line))
        }
        return found.pop() if len(found) == 1 else None


def _piece(piece: str) -> str:
    choices = []
    for choice in piece.removesuffix("?").split("|"):
        symbol, _, texts = choice.partition(":")
        spelt = ("_".join(parts(text)) + r"\S*" * text.endswith("*") for text in (texts or "*").split("/"))
        choices.append(f"{symbol}:(?:{'|'.join(spelt)})")
    return f"(?:(?:{'|'.join(choices)}) )" + "?" * piece.endswith("?")
