"""Lays text out for a terminal. What is given to a page is shown as text, never as markup or escapes."""

import unicodedata
from collections.abc import Sequence

from rich.cells import cell_len, chop_cells
from rich.text import Text

WIDTH = 80
_KEY_WIDTH = 10
# Control characters, lone surrogates and line separators; and the marks that reorder a line.
_UNSAFE_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
_BIDI = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def plain(text: str) -> str:
    """The text with everything that a terminal would obey spelled out. Newlines and tabs stay."""
    return "".join(
        ascii(char)[1:-1]
        if char not in "\n\t" and (unicodedata.category(char) in _UNSAFE_CATEGORIES or char in _BIDI)
        else char
        for char in text.replace("\r\n", "\n")
    )


def one_line(text: str) -> str:
    return plain(text).replace("\n", " ").replace("\t", " ")


class Page:
    def __init__(self, width: int = WIDTH) -> None:
        self.width = width
        self.lines: list[Text] = []

    def gap(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append(Text())

    def heading(self, text: str, style: str = "bold") -> None:
        self.gap()
        self.say(text, style, indent=0)

    def say(self, text: str, style: str = "", indent: int = 2) -> None:
        self.hang(" " * indent, text, style)

    def bullet(self, text: str) -> None:
        self.hang("  - ", text)

    def field(self, key: str, text: str | None, style: str = "") -> None:
        """A labelled value. An empty one is left out."""
        if text:
            self.hang(f"  {key:<{_KEY_WIDTH - 1}} ", text, style)

    def hang(self, prefix: str, text: str, style: str = "") -> None:
        """Wrap text beside a prefix, under itself."""
        room = max(self.width - cell_len(prefix), 10)
        for line in _wrap(one_line(text), room):
            self.lines.append(Text.assemble((prefix, "dim"), (line, style)))
            prefix = " " * cell_len(prefix)

    def code(self, line: str, style: str = "") -> None:
        """One line of code, with its spacing kept."""
        for part in chop_cells(plain(line).expandtabs(4), self.width - 4) or [""]:
            self.lines.append(Text(f"    {part}".rstrip(), style))

    def verbatim(self, text: str, style: str = "") -> None:
        """Text that is meant to be copied, so it is never wrapped."""
        self.lines.extend(Text(line, style) for line in plain(text).split("\n"))

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]], prefix: str = "") -> None:
        """Aligned columns, never wrapped."""
        cells = [[one_line(cell) for cell in row] for row in (header, *rows)]
        widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
        for number, row in enumerate(cells):
            padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
            self.lines.append(Text((prefix + "  ".join(padded)).rstrip(), "" if number else "dim"))


def _wrap(text: str, width: int) -> list[str]:
    # textwrap counts characters, not the cells that they take.
    lines: list[str] = []
    for word in text.strip().split(" "):
        if lines and cell_len(lines[-1]) + 1 + cell_len(word) <= width:
            lines[-1] += f" {word}"
        elif word:
            lines.extend(chop_cells(word, width))
    return lines
