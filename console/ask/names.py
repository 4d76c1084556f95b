"""Finds the catalog's names in a question: assets, columns, labels, owners and checks."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from rootcase.connectors.datahub.graph.names import key_name
from rootcase.console.ask.index import Asset, Index
from rootcase.console.ask.words import Word, key, singular, slips, stems

MAX_WORDS = 12
_LAYER = re.compile(r"^(?:[^.]+\.)?(?:stg|int|fct|fact|dim|rpt|mart|base|raw|src|agg)_+", re.IGNORECASE)


@dataclass
class Meaning:
    """All that one name can mean."""

    assets: list[Asset] = field(default_factory=list)
    loosely: list[Asset] = field(default_factory=list)
    """Those that have the name once a prefix such as `stg_` is taken off."""
    partly: list[Asset] = field(default_factory=list)
    """Those that have its words somewhere in their names."""
    columns: list[tuple[Asset, str]] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    owners: list[str] = field(default_factory=list)
    platforms: list[str] = field(default_factory=list)
    schemas: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Mention:
    places: range
    text: str
    meaning: Meaning
    plain: bool
    """Whether it is also ordinary language, as `checks` and `status` are."""


class Names:
    def __init__(self, index: Index, checks: Iterable[str]) -> None:
        self._assets = list(index.assets.values())
        known: dict[str, Meaning] = defaultdict(Meaning)
        for asset in self._assets:
            pieces = [re.split(r"[./]", name) for name in asset.spellings]
            for name in {key(" ".join(each[start:])) for each in pieces for start in range(len(each))}:
                known[name].assets.append(asset)
            if _LAYER.match(asset.name):
                known[key(_LAYER.sub("", asset.name))].loosely.append(asset)
            for column in asset.columns:
                known[key(column)].columns.append((asset, column))
        for check in sorted({*checks}):
            known[key(check)].checks.append(check)
        for schema in {schema for asset in self._assets for schema in asset.schemas}:
            known[key(schema)].schemas.append(schema)
        for label in sorted(index.labels):
            for name in {key(label), key(label.rpartition(".")[2]), key(label.removeprefix("__default_"))}:
                known[name].labels.append(label)
        for urn, owner in sorted(index.people.items()):
            login = key_name(urn).partition("@")[0]
            team = re.sub(r"(?i)[\W_]team$", "", owner)
            mailbox = login.rpartition(".")[2]
            called = (owner, team, key_name(urn), login, mailbox, key_name(urn).partition(".")[2])
            for name in {key(each) for each in called}:
                known[name].owners.append(owner)
        for platform in {platform for asset in self._assets for platform in asset.platforms}:
            known[key(platform)].platforms.append(platform)
        known.pop("", None)
        self._known = dict(known)
        self._keys = sorted(known)
        self._stems = {asset: set(stems(asset.name)) for asset in self._assets}
        self.words = set(known).union(*self._stems.values())
        """Every word of an asset's name, and every whole name."""

    def mentions(self, words: Sequence[Word], ordinary: Callable[[str], bool]) -> list[Mention]:
        """The longest names first. Part of an identifier is never a name: `order_x` is not `order`."""
        usual = [ordinary(word.text) for word in words]
        found: list[tuple[bool, Mention]] = []
        for start, first in enumerate(words):
            for end in range(start + 1, min(len(words), start + MAX_WORDS) + 1):
                if first.joint == "_" or (end < len(words) and words[end].joint == "_"):
                    continue
                span = words[start:end]
                if any(word.pause for word in span[1:]) and "".join(w.text for w in span) not in self._known:
                    continue
                name = "".join(singular(word.text) for word in span)
                tied = any(word.joint == "_" for word in span)
                dotted = first.joint == "." or (end < len(words) and words[end].joint == ".")
                plain = all(usual[start:end]) and not (tied or dotted or first.quoted)
                # A slip may not swallow a small word that stands beside the name.
                edged = any(usual[at] and len(words[at].text) < 4 for at in (start, end - 1))
                whole = all(word.joint == "_" for word in span[1:])
                misspelt = any(not ordinary(w.text) and singular(w.text) not in self.words for w in span)
                may_slip = (tied and whole) or (misspelt and not edged)
                exact = name in self._known
                if near := name if exact else self._nearest(name) if may_slip else None:
                    text = " ".join(word.text for word in span)
                    found.append((exact, Mention(range(start, end), text, self._known[near], plain)))
        taken: set[int] = set()
        kept = []
        for _, mention in sorted(found, key=lambda each: (-len(each[1].places), -each[0])):
            if taken.isdisjoint(mention.places):
                taken.update(mention.places)
                kept.append(mention)
        return sorted(kept, key=lambda mention: mention.places.start)

    def _nearest(self, name: str) -> str | None:
        near = process.extract(name, self._keys, scorer=OSA.distance, score_cutoff=slips(name + "s"), limit=2)
        if not near or (len(near) > 1 and near[0][1] == near[1][1]):
            return None
        other = near[0][0]
        # `orders_2024` is another table than `orders_2025`, and no slip of it.
        same = other[0] == name[0] and re.findall(r"\d+", other) == re.findall(r"\d+", name)
        return other if same else None

    def about(self, text: str, *, widely: bool = False) -> list[Asset]:
        """The assets with all of these words in their names or, `widely`, in what is said of them."""
        wanted = set(stems(text))
        found = [asset for asset in self._assets if wanted and wanted <= self._stems[asset]]
        for asset in self._assets if wanted and widely else ():
            said = (asset.name, asset.description, *asset.labels, *asset.columns)
            if asset not in found and wanted <= set(stems(" ".join(said))):
                found.append(asset)
        return found

    def candidates(self, text: str, others: Sequence[str] = ()) -> list[str]:
        names = sorted({*others} or {asset.name for asset in self._assets})
        near = process.extract(text, names, scorer=fuzz.ratio, processor=key, score_cutoff=60, limit=4)
        return [name for name, _, _ in near]
