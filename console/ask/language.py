"""Each language's cues and phrases, read from `languages/`. docs/contributing.md describes those files."""

import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files

from rapidfuzz import process
from rapidfuzz.distance import OSA

from rootcase.console.ask.words import is_chinese, parts, slips

CODES = ("en", "es", "fr", "de", "zh-Hans")
GAP = ".."
NAME = "@"
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
Pattern = tuple[str, ...]


@dataclass(frozen=True)
class Cue:
    feature: str
    weight: int
    pattern: Pattern


def find(pattern: Pattern, words: Sequence[str]) -> Iterator[list[int]]:
    """The places of the pattern's words, for each time that it occurs."""
    for start in range(len(words)):
        if _fits(pattern[0], words[start]) and (places := _rest(pattern[1:], words, start + 1)) is not None:
            yield [start, *places]


def _rest(pattern: Pattern, words: Sequence[str], at: int) -> list[int] | None:
    if not pattern:
        return []
    if pattern[0] == GAP:
        later = (_rest(pattern[1:], words, start) for start in range(at, min(len(words), at + 12)))
        return next((places for places in later if places is not None), None)
    if at < len(words) and _fits(pattern[0], words[at]):
        places = _rest(pattern[1:], words, at + 1)
        return None if places is None else [at, *places]
    return None


def _fits(wanted: str, word: str) -> bool:
    return word.startswith(wanted[:-1]) if wanted[-1] == "*" else wanted == word


def _patterns(listing: str) -> list[Pattern]:
    found: dict[Pattern, None] = {}
    for phrase in f"{listing},{listing.translate(_UMLAUTS)}".split(","):
        pattern: list[str] = []
        for piece in phrase.split():
            pattern += [piece] if piece in (GAP, NAME) else parts(piece)
            if piece.endswith("*"):
                pattern[-1] += "*"
        found[tuple(pattern)] = None
    return list(filter(None, found))


class Language:
    def __init__(self, code: str, english: "Language | None" = None) -> None:
        data = tomllib.loads((files(__package__) / "languages" / f"{code}.toml").read_text("utf-8"))
        self.code = code
        self.examples: list[str] = data["examples"]
        self.phrases: dict[str, str] = data["phrases"]
        self.filler = {word for pattern in _patterns(data["filler"]) for word in pattern}
        self.glossary = [
            (pattern, word) for word, said in data.get("glossary", {}).items() for pattern in _patterns(said)
        ]
        self.cues: list[Cue] = [
            Cue(feature, int(weight), pattern)
            for feature, weights in data["cues"].items()
            for weight, listing in weights.items()
            for pattern in _patterns(listing)
        ]
        self._own = self._vocabulary()
        if english:  # Data teams say `owner` and `lineage` in every language.
            self.cues += [cue for cue in english.cues if self.filler.isdisjoint(cue.pattern)]
        self._all = self._vocabulary()

    def _vocabulary(self) -> tuple[set[str], tuple[str, ...]]:
        words = self.filler | {word for cue in self.cues for word in cue.pattern if word not in (GAP, NAME)}
        return {w for w in words if w[-1] != "*"}, tuple(sorted(w[:-1] for w in words if w[-1] == "*"))

    def knows(self, word: str, *, borrowed: bool = True) -> bool:
        whole, beginnings = self._all if borrowed else self._own
        return word in whole or word.startswith(beginnings)

    def correct(self, word: str) -> str:
        """The known word of which this is a slip, or else the word itself."""
        whole, beginnings = self._all
        if self.knows(word) or len(word) < 3 or not word.isalpha():
            return word
        near = process.extract(word, sorted(whole), scorer=OSA.distance, score_cutoff=slips(word) or 1)
        for other, _, _ in sorted(near, key=lambda each: (each[1], each[0] in self.filler)):
            # Most short words are one letter from another, so only a swap or a lost letter counts.
            short = sorted(other) == sorted(word) or len(other) > len(word) == 4
            if other[0] == word[0] and (slips(word) or short):
                return other
        for stem in beginnings:
            heads = (word[: len(stem) + more] for more in (-1, 0, 1))
            if len(stem) > 5 and stem[0] == word[0] and any(OSA.distance(stem, h) < 2 for h in heads):
                return stem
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
                borrowed = knowing == ["en"] and word not in self.by_code[code].filler
                scores[code] += (0.45 if borrowed else 1) / len(knowing)
            for code in () if knowing else CODES:
                scores[code] += 0.3 * (self.by_code[code].correct(word) != word)
        hinted = (hint or "en").lower()[:2]
        return self.by_code[max(CODES, key=lambda code: (round(scores[code], 3), code[:2] == hinted))]
