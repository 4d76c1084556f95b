"""Reads a question: its language, the names in it, the weight of each cue, and the words left over."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from rootcase.console.ask.index import Index
from rootcase.console.ask.language import NAME, Language, Languages, find
from rootcase.console.ask.names import Meaning, Mention, Names
from rootcase.console.ask.words import Word, is_chinese, singular, split

KINDS = ("dashboard", "chart", "job", "model", "table")
_URN = re.compile(r"urn:li:\w+:(?:\(.*\)|[^\s?]+)")
_PLURALS = ("s", "en", "x")


@dataclass
class Reading:
    language: Language
    words: list[Word]
    mentions: list[Mention]
    weights: dict[str, float]
    places: dict[str, set[int]]
    """Where each feature's cues stand."""
    left: list[int]
    """The places of the words that are neither names nor known."""

    def __getitem__(self, feature: str) -> float:
        return self.weights.get(feature, 0)

    @property
    def kind(self) -> str | None:
        return next((kind for kind in KINDS if self[kind]), None)

    @property
    def named(self) -> list[Mention]:
        return [mention for mention in self.mentions if not mention.plain]

    @property
    def leftover(self) -> str:
        return self.spell(self.left)

    @property
    def unknown(self) -> str:
        """The words left over that are written as a name, or stand where one does."""
        tied = {at + step for at, word in enumerate(self.words) if word.joint for step in (-1, 0)}
        marked = [at for at in self.left if at in tied or self.words[at].quoted]
        return self.spell(marked or ([] if self.named else self.beside_noun))

    @property
    def beside_noun(self) -> list[int]:
        """The words left over next to `table` or the like. Next to a plural, they are seldom a name."""
        nouns = {at for kind in (*KINDS, "column") for at in self.places.get(kind, ())}
        nouns = {at for at in nouns if not self.words[at].text.endswith(_PLURALS)}
        latin = [at for at in self.left if not is_chinese(self.words[at].text)]
        before = any(at + 1 in nouns and at - 1 in self.left for at in self.left if at not in latin)
        return self.left if before else [at for at in latin if nouns & {at - 1, at + 1}]

    def spell(self, places: list[int]) -> str:
        words = [self.words[at] for at in places]
        text = "".join((w.joint or ("" if is_chinese(w.text) else " ")) + w.text for w in words)
        return text.strip(" ._")


def read(text: str, hint: str | None, languages: Languages, index: Index, names: Names) -> Reading:
    given = [(urn, index.get(urn)) for urn in _URN.findall(text)]
    for urn, asset in given:
        text = text.replace(urn, " " if asset else f'"{urn}"')
    words = split(text)
    tied = {at + step for at, word in enumerate(words) if word.joint == "_" for step in (-1, 0)}
    loose = [word.text for at, word in enumerate(words) if at not in tied and not word.quoted]
    language = languages.detect([word for word in loose if singular(word) not in names.words] or loose, hint)
    words = _translated(words, language, names)

    mentions = names.mentions(words, language.knows)
    covered = {at for mention in mentions if not mention.plain for at in mention.places}
    tied = {at + step for at, word in enumerate(words) if word.joint == "_" for step in (-1, 0)}
    said = []
    for at, word in enumerate(words):
        if at in covered or at in tied or word.quoted:
            said.append(NAME)
        else:
            said.append(word.text if singular(word.text) in names.words else language.correct(word.text))

    found: dict[str, list[int]] = defaultdict(list)
    places: dict[str, set[int]] = defaultdict(set)
    matched = [(cue, list(find(cue.pattern, said))) for cue in language.cues]
    inside = {at for _, hits in matched for hit in hits if len(hit) > 1 for at in hit}
    for cue, hits in matched:
        if len(cue.pattern) == 1 and is_chinese(cue.pattern[0]) and cue.feature in ("column", "table"):
            hits = [hit for hit in hits if hit[0] not in inside]  # 列 is a column, and 列出 is to list.
        if hits:
            found[cue.feature].append(cue.weight)
            places[cue.feature].update(at for hit in hits for at in hit if said[at] != NAME)
    # Further cues add a little, so that many weak ones cannot outweigh a telling one.
    weights = {feature: max(each) + min(len(each) - 1, 2) / 4 for feature, each in found.items()}
    left = [at for at, word in enumerate(said) if at not in covered and not language.knows(word)]
    mentions += [Mention(range(0), urn, Meaning([asset]), False) for urn, asset in given if asset]
    return Reading(language, words, mentions, weights, dict(places), left)


def _translated(words: list[Word], language: Language, names: Names) -> list[Word]:
    """Catalogs are mostly named in English, so `nómina` is read as `payroll` where only that is a name."""
    for pattern, english in sorted(language.glossary, key=lambda entry: -len(entry[0])):
        if english in names.words and singular("".join(pattern)) not in names.words:
            for places in reversed(list(find(pattern, [word.text for word in words]))):
                words = [
                    *words[: places[0]],
                    replace(words[places[0]], text=english),
                    *words[places[-1] + 1 :],
                ]
    return words
