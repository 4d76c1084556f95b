"""Settles what a tool is asked about: by name, else by what is on screen, else by the open cases."""

from dataclasses import dataclass, field

from rootcase.cases.models.case import Case
from rootcase.console.ask.index import Asset, Index
from rootcase.console.ask.models import Question, Tool
from rootcase.console.ask.names import Mention, Names
from rootcase.console.ask.reading import KINDS, Reading
from rootcase.console.ask.words import key

_NEED_ONE = ("owner", "impact", "upstream", "describe", "columns")
_ABOUT_CASES = ("why", "open", "verdicts", "history", "promoted")
_CUES = {"owned_by": "owner", "verdicts": "verdict", "history": "past", "open": "case", "why": "trouble"}


class Unclear(Exception):
    """The question names nothing, or nothing known. `phrase` says which, in the asker's language."""

    def __init__(self, phrase: str, name: str = "", candidates: list[str] | None = None) -> None:
        self.phrase, self.name, self.candidates = phrase, name, candidates or []


@dataclass
class Subject:
    assets: list[Asset] = field(default_factory=list)
    column: str | None = None
    names: list[str] = field(default_factory=list)
    """Labels, owners or the words that were searched for."""
    kind: str | None = None
    platforms: set[str] = field(default_factory=set)
    case: Case | None = None


def of_kind(assets: list[Asset], kind: str | None) -> list[Asset]:
    """`model` is a dbt model as often as a trained one."""
    return [a for a in assets if kind in (None, a.kind) or (kind == "model" and a.kind == "table")]


class Resolver:
    def __init__(self, index: Index, names: Names, said: Reading) -> None:
        self._index, self._names, self._said = index, names, said

    def subject(self, tool: Tool, question: Question, case: Case | None, open_cases: list[Case]) -> Subject:
        said = self._said
        platforms = {each for mention in said.mentions for each in mention.meaning.platforms}
        found = Subject(kind=said.kind, platforms=platforms)
        if tool in ("labelled", "owned_by"):
            found.names = self._labels() if tool == "labelled" else self._owners()
            return found
        if tool == "search":
            return self._search(found)
        mentions = [each for each in said.named if not each.meaning.platforms]
        if tool in ("pii", "unowned") and (inside := self._inside(mentions)):
            found.assets = self._narrowed(inside, found, by_kind=True)
            return found
        if mentions and said.unknown:
            raise self._unknown(said.unknown)
        if not mentions and not said.unknown:
            mentions = self._plain_names(tool)
        self._by_name(tool, found, mentions)
        if found.assets:
            return found
        if (mentions or said.unknown or said.left) and (tool in (*_NEED_ONE, "why") or said.unknown):
            text = said.unknown or " ".join([*(each.text for each in mentions), said.leftover]).strip()
            if mentions or said.unknown or not (said["this"] or said.kind or case):
                raise self._unknown(text)
        if tool == "history" and said.left and not case:
            raise self._unknown(said.leftover)
        if tool in (*_NEED_ONE, "why") or (said["this"] and (question.asset or case)):
            self._by_context(tool, found, question, case, open_cases)
        return found

    def _inside(self, mentions: list[Mention]) -> list[Asset]:
        """What a domain or a schema holds. `the HR domain` is more than the tables named `hr_*`."""
        said, assets = self._said, self._index.assets.values()
        # After `domain` or `tag`, a label counts even if it is an ordinary word too.
        spare = [each for each in said.mentions if said.places.get("pii", set()).isdisjoint(each.places)]
        labels = {label for each in (spare if said["label"] else mentions) for label in each.meaning.labels}
        if any(each.meaning.assets and not (each.meaning.labels and said["label"]) for each in mentions):
            return []
        if labels and (said["label"] or not any(each.meaning.loosely for each in mentions)):
            return [asset for asset in assets if labels & asset.labels]
        if mentions or any(word.joint == "." for word in said.words):
            return []
        named = key(said.spell([at for at in said.left if said.words[at].text.isascii()]))
        return [asset for asset in assets if named in asset.schemas]

    def _unknown(self, text: str, among: list[str] | None = None) -> Unclear:
        return Unclear("unknown", text, self._names.candidates(text, among or ()))

    def _plain_names(self, tool: Tool) -> list[Mention]:
        """A name that is also ordinary language counts only where it did not serve as a cue."""
        said = self._said
        features = (*KINDS, "column", "case", "pii", "owner", "describe", "trouble", _CUES.get(tool, tool))
        used = {at for feature in features for at in said.places.get(feature, ())}
        spare = [each for each in said.mentions if used.isdisjoint(each.places)]
        if tool in _NEED_ONE:
            content = [each for each in spare if each.text not in said.language.filler]
            named = [each for each in said.mentions if each.meaning.assets and not said["this"]]
            return [e for e in content if e.meaning.assets or said["column"]] or named
        return [each for each in spare if each.meaning.assets]

    def _by_name(self, tool: Tool, found: Subject, mentions: list[Mention]) -> None:
        said = self._said
        tables = [each for each in mentions if each.meaning.assets or each.meaning.loosely]
        for column in (each for each in mentions if each.meaning.columns):
            holders = dict(column.meaning.columns)
            others = [each for each in tables if each is not column]
            named = [a for each in others for a in each.meaning.assets if a in holders]
            named = named or [a for each in others for a in each.meaning.loosely if a in holders]
            if others and not named and column not in tables and tool in ("impact", "upstream"):
                near = [name for each in others for a in each.meaning.assets for name in a.columns]
                raise self._unknown(f"{others[0].text}.{column.text}".replace(" ", "_"), near)
            alone = not others and (column not in tables or (said["column"] and tool != "columns"))
            by_word = alone and not said["column"] and "_" not in holders[next(iter(holders))]
            if named or (alone and not (by_word and self._names.about(column.text))):
                found.assets = self._narrowed(named or list(holders), found, by_kind=False)
                found.column = holders[found.assets[0]]
                return
        if tables and said["column"] and tool in ("impact", "upstream") and said.left:
            beside = [at for at in said.left if said.places["column"] & {at - 1, at + 1}]
            if beside:
                near = [name for each in tables for a in each.meaning.assets for name in a.columns]
                raise self._unknown(said.spell(beside), near)
        text = " ".join([*(each.text for each in mentions), said.leftover])
        about = self._names.about(text)
        edges = {at for each in tables for at in (each.places.start - 1, each.places.stop)}
        if not about and edges.intersection(said.beside_noun) and said.language.code != "zh-Hans":
            raise self._unknown(text)  # `the customer churn table` is not `customers`.
        exact = [a for each in tables for a in each.meaning.assets]
        loose = [a for each in tables for a in each.meaning.loosely]
        if (said.left or len(mentions) > 1) and about:
            choices = [about]
        elif tool in ("owner", "pii", *_ABOUT_CASES):
            choices = [exact, loose + about, about]
        else:
            choices = [exact, loose, about]
        if not said.unknown or not any(word.joint for word in said.words):
            labels = {label for each in mentions for label in each.meaning.labels}
            choices.append([a for a in self._index.assets.values() if labels & a.labels])
            if tool in ("owner", "why") and not any(choices):
                choices.append(self._names.about(text, widely=True))
        else:
            choices = [about]
        # In `what dashboards use orders` the kind is that of the answer, not of the subject.
        by_kind = tool not in ("impact", "upstream") or self._kind_is_beside(mentions)
        fitting = [each for each in choices if by_kind and of_kind(each, found.kind)]
        assets = next(filter(None, fitting + choices), [])
        found.assets = self._narrowed(list(dict.fromkeys(assets)), found, by_kind=by_kind)

    def _kind_is_beside(self, mentions: list[Mention]) -> bool:
        said = self._said
        named = {*said.left, *(at for each in mentions for at in each.places)}
        return any({at - 1, at + 1} & named for at in said.places.get(said.kind or "", ()))

    def _narrowed(self, assets: list[Asset], found: Subject, *, by_kind: bool) -> list[Asset]:
        assets = [a for a in assets if found.platforms.intersection(a.platforms)] or assets
        return (of_kind(assets, found.kind) if by_kind else []) or assets

    def _by_context(
        self, tool: Tool, found: Subject, question: Question, case: Case | None, open_cases: list[Case]
    ) -> None:
        said, index = self._said, self._index
        wants_column = bool(said["column"]) and tool != "columns"
        shown = self._shown(question.asset) if question.asset else []
        if of_kind(shown, found.kind):
            found.assets = shown
            found.column = question.column.lower() if question.column and not found.kind else None
            if wants_column and not found.column:
                raise Unclear("which_column", candidates=list(shown[0].columns))
            if found.column and shown[0].columns and found.column not in shown[0].columns:
                raise self._unknown(found.column, list(shown[0].columns))
            return
        cases = [case] if case else open_cases
        if found.kind in ("dashboard", "chart", "job"):
            every = self._narrowed(of_kind(list(index.assets.values()), found.kind), found, by_kind=True)
            if said["stale"]:  # A dashboard with duplicates under it is wrong, but it is not the stale one.
                cases = list(filter(_stalled, cases)) or cases
            reached = {a for each in cases for a in touched(index, each)}
            found.assets = [a for a in every if a in reached] or every
            called = [a for a in found.assets if found.kind in key(a.name)]
            if len(called) == 1:  # Every dbt exposure is a dashboard to the catalog.
                found.assets = called
            if found.assets and (tool in ("why", "owner") or len(found.assets) == 1):
                return
            raise Unclear("which_asset", candidates=[a.title for a in found.assets])
        if tool in _ABOUT_CASES and tool != "history":
            found.case = case
            return
        origins = {
            (asset, cause.column if wants_column else None)
            for each in cases
            for cause in each.causes
            if (asset := index.get(cause.asset)) and (cause.column or not wants_column)
        }
        if len(origins) != 1 or not (case or said["this"]):
            titles = sorted(".".join(filter(None, (asset.name, column))) for asset, column in origins)
            raise Unclear("which_column" if wants_column else "which_asset", candidates=titles)
        asset, column = origins.pop()
        found.assets, found.column = [asset], column and column.lower()

    def _shown(self, name: str) -> list[Asset]:
        index = self._index
        called = (a for a in index.assets.values() if key(name) in (key(a.name), key(a.name.split(".")[-1])))
        if shown := index.some([name]) or list(called):
            return shown
        raise self._unknown(name)

    def _labels(self) -> list[str]:
        said = self._said
        for mentions in (said.named, said.mentions):
            if found := [label for each in mentions for label in each.meaning.labels]:
                return found
        return self._by_word(sorted(self._index.labels))

    def _owners(self) -> list[str]:
        said = self._said
        for mentions in (said.named, said.mentions):
            if found := [owner for each in mentions for owner in each.meaning.owners]:
                return list(dict.fromkeys(found))
        return self._by_word(sorted(set(self._index.people.values())))

    def _by_word(self, among: list[str]) -> list[str]:
        text = " ".join([*(each.text for each in self._said.named), self._said.leftover]).strip()
        if not text:
            raise Unclear("which_name", candidates=among)
        if found := [name for name in among if len(key(text)) > 2 and key(text) in key(name)]:
            return found
        raise self._unknown(text, among or [""])

    def _search(self, found: Subject) -> Subject:
        said = self._said
        mentions = [each for each in said.named if not each.meaning.platforms] or self._plain_names("search")
        text = " ".join([*(each.text for each in mentions), said.leftover]).strip()
        if not text and not (found.kind or found.platforms):
            raise Unclear("not_understood")
        columns = [pair for each in mentions for pair in each.meaning.columns]
        assets = [a for each in mentions for a in each.meaning.assets + each.meaning.loosely]
        if columns and (said["column"] or not (assets or self._names.about(text))):
            assets, found.column = [asset for asset, _ in columns], columns[0][1]
        else:
            assets = (assets + self._names.about(text)) or self._names.about(text, widely=True)
        if text and not assets:
            raise self._unknown(text)
        assets = list(dict.fromkeys(assets)) or of_kind(list(self._index.assets.values()), found.kind)
        found.assets, found.names = self._narrowed(assets, found, by_kind=True), [text] if text else []
        return found


def _stalled(case: Case) -> bool:
    """Whether data stopped arriving."""
    return any(check.kind in ("freshness", "run", "model") for check in case.checks) or any(
        cause.kind in ("stale_table", "failed_job", "missing_rows") for cause in case.causes
    )


def touched(index: Index, case: Case) -> list[Asset]:
    """Its origins, the assets that it checks, and its blast radius."""
    names = [name for cause in case.causes for name in (cause.asset, *cause.path)]
    names += [name for check in case.checks for name in check.assets]
    names += [asset.urn for asset in case.context.blast_radius] if case.context else []
    return index.some(names)
