"""Each language's words and phrases, read from `languages/`. docs/contributing.md describes those files."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import product
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from rootcase.console.ask.relations import Relations
from rootcase.console.ask.words import is_chinese, parts, slips

CODES = ("en", "es", "fr", "de", "zh-Hans")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
Pattern = tuple[str, ...]


class Entry(NamedTuple):
    pattern: Pattern
    symbols: tuple[str, ...]


def fits(pattern: Pattern, words: Sequence[str]) -> bool:
    """Whether the words begin so."""
    return len(pattern) <= len(words) and all(
        word.startswith(wanted[:-1]) if wanted[-1] == "*" else wanted == word
        for wanted, word in zip(pattern, words, strict=False)
    )


def _patterns(listing: str) -> Iterator[Pattern]:
    for phrase in dict.fromkeys(f"{listing},{listing.translate(_UMLAUTS)}".split(",")):
        for pieces in product(*(piece.split("|") for piece in phrase.split())):
            pattern = []
            for piece in filter(None, pieces):
                pattern += parts(piece)
                pattern[-1] += "*" * piece.endswith("*")
            if pattern:
                yield tuple(pattern)


class Language:
    def __init__(self, code: str, english: "Language | None" = None) -> None:
        data = tomllib.loads((files(__package__) / "languages" / f"{code}.toml").read_text("utf-8"))
        self.code, self._english = code, english
        self.fixed_order: bool = "verb_plural" not in data
        """Whether the subject always comes before its verb."""
        self.verb_plural, self.noun_plural = (
            re.compile(data.get(f"{each}_plural", "$^")) for each in ("verb", "noun")
        )
        self.relations = Relations(data["relations"])
        self.questions: dict[str, str] = data["questions"]
        self.phrases: dict[str, str] = data["phrases"]
        self.glossary = [
            (pattern, word) for word, said in data.get("glossary", {}).items() for pattern in _patterns(said)
        ]
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        listings = data["words"] | {"": ",".join(data["filler"].split()) + "," + data["courtesy"]}
        for symbols, listing in listings.items():
            for pattern in _patterns(listing):
                self._entries[pattern[0]].append(Entry(pattern, tuple(symbols.split())))
        self._words = {word for each in self._entries.values() for entry in each for word in entry.pattern}
        self._stems = tuple(sorted(word[:-1] for word in self._words if word[-1] == "*"))

    def entry(self, words: Sequence[str]) -> Entry | None:
        """The longest that these words begin with. Data teams say `owner` and `lineage` in every language."""
        keys = (words[0], *(f"{words[0][:size]}*" for size in range(len(words[0]), 0, -1)))
        found = (each for key in keys for each in self._entries.get(key, ()) if fits(each.pattern, words))
        own = max(found, key=lambda each: len(each.pattern), default=None)
        return own or (self._english.entry(words) if self._english else None)

    def knows(self, word: str, *, borrowed: bool = True) -> bool:
        own = word in self._words or word.startswith(self._stems)
        return own or bool(borrowed and self._english and self._english.knows(word))

    def correct(self, word: str) -> str:
        """The known word of which this is a slip, or else itself. An ending is grammar, and no slip."""
        if self.knows(word) or len(word) < 3 or not word.isalpha():
            return word
        for other, _, _ in process.extract(word, sorted(self._words), scorer=OSA.distance, score_cutoff=1):
            entry, ends = self.entry([other]), (other[0], other[-1]) == (word[0], word[-1])
            if sorted(other) == sorted(word) or (
                ends and slips(max(word, other, key=len)) and entry and entry.symbols
            ):
                return other
        for stem, more in product(self._stems, (0, -1, 1)):
            head = word[: len(stem) + more]
            if len(stem) > 5 and (head[0], head[-1]) == (stem[0], stem[-1]) and OSA.distance(stem, head) < 2:
                return stem + word[len(head) :]
        return word

    def say(self, phrase: str, /, **values: object) -> str:
        return self.phrases[phrase].format(**values)

    def join(self, names: Sequence[str], limit: int = 12) -> str:
        more = [self.say("more", n=len(names) - limit)] if len(names) > limit else []
        return self.say("comma").join([*names[:limit], *more])


class Languages:
    def __init__(self) -> None:
        english = Language("en")
        self.by_code = {"en": english} | {code: Language(code, english) for code in CODES[1:]}

    def detect(self, words: Sequence[str], hint: str | None) -> Language:
        """The language that knows most of these words. A word that several know counts for less."""
        if any(map(is_chinese, words)):
            return self.by_code["zh-Hans"]
        scores = dict.fromkeys(CODES, 0.0)
        for word in words:
            knowing = [code for code in CODES if self.by_code[code].knows(word, borrowed=False)]
            for code in knowing:
                # English terms are borrowed by all, so they say less than its small words do.
                borrowed = knowing == ["en"] and len(word) > 4
                scores[code] += (0.45 if borrowed else 1) / len(knowing)
        hinted = (hint or "en").lower()[:2]
        return self.by_code[max(CODES, key=lambda code: (round(scores[code], 3), code[:2] == hinted))]
