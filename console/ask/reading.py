"""Turns a question into tokens: the catalog's names, the symbols of known words, and the unknown ones."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from rootcase.console.ask.index import Index
from rootcase.console.ask.language import Language, Languages, fits
from rootcase.console.ask.names import Meaning, Mention, Names
from rootcase.console.ask.words import Word, is_chinese, singular, split

KINDS = ("dashboard", "chart", "job", "model", "table")
PRONOUNS = ("this", "that", "it", "them")
WH = ("what", "who", "whom", "where")
LINKS = ("prep", "from", "into")
NEGATIONS = ("not", "none", "without")
MAX_DOUBTFUL = 5
_NOUNS = (*KINDS, "column", "case", "check", "team", "label")
_URN = re.compile(r"urn:li:\w+:(?:\(.*\)|[^\s?]+)")


@dataclass(frozen=True, eq=False)
class Token:
    symbol: str
    """`name`, `unknown`, a pause, or a key of the language's `words`."""
    text: str = ""
    meaning: Meaning = field(default_factory=Meaning)
    noun: str | None = None
    """What a name or pronoun is said to be: a kind, `column`, `label` or `check`."""
    column: str | None = None
    """Of the assets in `meaning`."""

    @property
    def written(self) -> bool:
        """Whether it can only be a name."""
        return "_" in self.text or self.text.startswith(".")


class Unclear(Exception):
    """`phrase` says what is wrong with the question, in the asker's language."""

    def __init__(self, phrase: str, name: str = "", candidates: Sequence[str] = ()) -> None:
        self.phrase, self.name, self.candidates = phrase, name, candidates


def read(
    text: str, hint: str | None, languages: Languages, index: Index, names: Names
) -> tuple[Language, list[list[Token]]]:
    """A name that is also a word, such as `checks`, gives a second reading."""
    given = {f"urn{number}x": urn for number, urn in enumerate(_URN.findall(text))}
    for mark, urn in given.items():
        text = text.replace(urn, f" {mark} " if index.get(urn) else f'"{urn}"')
    words = split(text)
    loose = [word.text for at, word in enumerate(words) if not _is_marked(words, at)]
    language = languages.detect([word for word in loose if singular(word) not in names.words] or loose, hint)
    words = _translated(words, language, names)
    mentions = names.mentions(words, language.knows)
    mentions += [
        Mention(range(at, at + 1), given[word.text], Meaning(index.some([given[word.text]])), False)
        for at, word in enumerate(words)
        if word.text in given
    ]

    def symbols(mention: Mention) -> tuple[str, ...]:
        """What it means as ordinary language. Nothing, if it can only be the name."""
        if not mention.plain or (len(mention.places) > 1 and mention.meaning.owners):
            return ()
        if not (entry := language.entry([word.text for word in words[mention.places.start :]])):
            return ()
        return entry.symbols or (() if len(entry.pattern) == 1 and mention.meaning.assets else ("",))

    sure = [each for each in mentions if not symbols(each)]
    ways = [sure]
    for each in [each for each in mentions if symbols(each)][:MAX_DOUBTFUL]:
        if each.meaning.assets and symbols(each)[0] not in _NOUNS:
            ways.insert(0, [*sure, each])
        elif each.meaning.assets or each.meaning.columns:
            ways.append([*sure, each])
    return language, [list(_tokens(words, each, language, names)) for each in ways]


def _is_marked(words: Sequence[Word], at: int) -> bool:
    """Whether it is written as a name."""
    return words[at].quoted or any(word.joint == "_" for word in words[at : at + 2])


def _tokens(words: list[Word], mentions: list[Mention], language: Language, names: Names) -> Iterator[Token]:
    starts = {each.places.start: each for each in mentions}
    said = [
        ""
        if at in starts or _is_marked(words, at)
        else word.text
        if singular(word.text) in names.words
        else language.correct(word.text)
        for at, word in enumerate(words)
    ]
    at, unknown = 0, ""
    while at < len(words):
        word = words[at]
        end = next((later for later in range(at + 1, len(words)) if words[later].pause), len(words))
        entry = language.entry(said[at:end]) if said[at] else None
        if unknown and (entry or word.pause or at in starts):
            yield Token("unknown", unknown.strip())
            unknown = ""
        if word.pause:
            yield Token(word.pause)
        if mention := starts.get(at):
            yield Token("name", _spelt(words[at : mention.places.stop]).strip(" ._"), mention.meaning)
            at = mention.places.stop
        elif entry:
            text = _spelt(words[at : at + len(entry.pattern)]).strip(" ._")
            yield from (Token(symbol, text) for symbol in entry.symbols)
            at += len(entry.pattern)
        else:
            unknown, at = unknown + _spelt([word]), at + 1
    if unknown:
        yield Token("unknown", unknown.strip())


def _spelt(words: Sequence[Word]) -> str:
    return "".join((word.joint or ("" if is_chinese(word.text) else " ")) + word.text for word in words)


def _translated(words: list[Word], language: Language, names: Names) -> list[Word]:
    """Catalogs are mostly named in English, so `nómina` is read as `payroll` where only that is a name."""
    for pattern, english in sorted(language.glossary, key=lambda entry: -len(entry[0])):
        if english in names.words and singular("".join(pattern)) not in names.words:
            for at in reversed(range(len(words))):
                if fits(pattern, [word.text for word in words[at : at + len(pattern)]]):
                    words = [*words[:at], replace(words[at], text=english), *words[at + len(pattern) :]]
    return words
