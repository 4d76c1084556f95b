"""The read-only tools on the catalog. Each writes its own answer from the language's phrases."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rootcase.cases.wording import shortened
from rootcase.connectors.datahub.context.blast_radius import column_radius
from rootcase.connectors.datahub.graph.links import Way
from rootcase.console.ask.index import Asset, Index
from rootcase.console.ask.language import Language
from rootcase.console.ask.subject import Subject, Unclear, of_kind

MAX_LINES = 50
MAX_NAMESAKES = 6
MAX_DESCRIPTION = 300


@dataclass
class Result:
    lines: list[str]
    assets: list[Asset] = field(default_factory=list)
    cases: list[str] = field(default_factory=list)
    mentioned: list[Asset] = field(default_factory=list)
    """Named in the lines, and so linked, but no part of what was asked for."""


def bullets(language: Language, lines: Sequence[str]) -> list[str]:
    more = [language.say("more", n=len(lines) - MAX_LINES)] if len(lines) > MAX_LINES else []
    return [f"- {line}" for line in (*lines[:MAX_LINES], *more)]


class CatalogTools:
    def __init__(self, index: Index, language: Language) -> None:
        self._index, self._language, self._say = index, language, language.say

    def pii(self, subject: Subject) -> Result:
        found = {a: [name for name, c in a.columns.items() if c.pii] for a in self._among(subject)}
        return self._listing("pii", {a: names for a, names in found.items() if names or a.pii})

    def labelled(self, subject: Subject) -> Result:
        wanted = set(subject.names)
        found = {a: [n for n, c in a.columns.items() if wanted & c.labels] for a in self._among(subject)}
        found = {a: names for a, names in found.items() if names or wanted & a.labels}
        return self._listing("labelled", found, self._language.join(subject.names))

    def owned_by(self, subject: Subject) -> Result:
        found = [a for a in self._among(subject) if set(subject.names).intersection(a.owners)]
        return self._listing("owned_by", {a: [] for a in found}, self._language.join(subject.names))

    def unowned(self, subject: Subject) -> Result:
        return self._listing("unowned", {a: [] for a in self._among(subject) if not a.owners})

    def search(self, subject: Subject) -> Result:
        return self._listing("search", {a: list(filter(None, [subject.column])) for a in subject.assets})

    def owner(self, subject: Subject) -> Result:
        lines = [self._owners(asset) for asset in sorted(subject.assets, key=lambda a: not a.owners)]
        return Result(lines if len(lines) == 1 else bullets(self._language, lines), subject.assets)

    def describe(self, subject: Subject) -> Result:
        lines = []
        for asset in subject.assets[:MAX_NAMESAKES]:
            if column := asset.columns.get(subject.column or ""):
                lines.append(f"{asset.title}: {self._column(asset, subject.column or '')}")
                lines += [f"- {column.description[:MAX_DESCRIPTION]}"] if column.description else []
                continue
            text = asset.description
            text = shortened(text, MAX_DESCRIPTION)
            lines.append(f"{asset.title}: {text or self._say('undescribed')}")
            lines.append(f"- {self._owners(asset)}")
            for phrase, names in (("labels", sorted(asset.labels)), ("has_columns", list(asset.columns))):
                if names:
                    lines.append(f"- {self._say(phrase, names=self._language.join(names, MAX_LINES))}")
        return Result(lines + self._others(subject.assets[MAX_NAMESAKES:]), subject.assets)

    def columns(self, subject: Subject) -> Result:
        assets, others = _foremost(subject)
        lines = []
        for asset in assets:
            phrase = "columns" if asset.columns else "no_columns"
            lines.append(self._say(phrase, name=asset.title, n=len(asset.columns)))
            lines += [f"- {self._column(asset, name)}" for name in asset.columns]
        return Result(lines + self._others(others), assets, mentioned=others)

    def impact(self, subject: Subject) -> Result:
        return self._lineage("impact", "downstream", subject)

    def upstream(self, subject: Subject) -> Result:
        return self._lineage("upstream", "upstream", subject)

    def _lineage(self, phrase: str, way: Way, subject: Subject) -> Result:
        graph, column = self._index.graph, subject.column
        starts, others = (subject.assets, []) if column else _foremost(subject)
        entities = [asset.urn for asset in starts]
        columns: dict[str, list[str]] = {}
        if column:
            for urn, name in graph.walk_columns([(urn, column) for urn in entities], way):
                columns.setdefault(urn, []).append(name)
        if column and way == "downstream":
            hops = {u: n for start in entities for u, n in column_radius(graph, start, [column]).items()}
            reached = sorted(hops, key=lambda urn: (hops[urn], urn))
        else:
            reached = list(columns or graph.walk(entities, way))
        name = self._language.join([asset.title for asset in starts], 4)
        if column and (columns or way == "downstream"):
            name = self._say("column_of", column=column, name=name)
        found = self._index.some(reached)
        if subject.kind in ("dashboard", "chart", "job") and not of_kind(starts, subject.kind):
            found = of_kind(found, subject.kind) or found
        result = self._listing(phrase, {a: columns.get(a.urn, []) for a in found}, name)
        result.lines += self._others(others)
        result.mentioned = subject.assets
        return result

    def _among(self, subject: Subject) -> list[Asset]:
        assets = subject.assets or of_kind(list(self._index.assets.values()), subject.kind)
        return [a for a in assets if not subject.platforms or subject.platforms.intersection(a.platforms)]

    def _listing(self, phrase: str, found: dict[Asset, list[str]], name: str = "") -> Result:
        if not found:
            return Result([self._say(f"no_{phrase}", name=name)])
        join = self._language.join
        lines = [f"{a.title}: {join(names)}" if names else a.title for a, names in found.items()]
        heading = self._say(phrase, n=len(found), name=name)
        return Result([heading, *bullets(self._language, lines)], list(found))

    def _owners(self, asset: Asset) -> str:
        phrase = "owner" if asset.owners else "no_owner"
        return self._say(phrase, name=asset.title, owners=self._language.join(asset.owners))

    def _column(self, asset: Asset, name: str) -> str:
        column = asset.columns[name]
        notes = list(filter(None, (column.type, "PII" if column.pii else "")))
        return f"{name} ({', '.join(notes)})" if notes else name

    def _others(self, others: list[Asset]) -> list[str]:
        return [self._say("others", names=self._language.join([a.title for a in others]))] if others else []


def _foremost(subject: Subject) -> tuple[list[Asset], list[Asset]]:
    """Of a table's copies on several platforms, the one that dbt has. The others are named beside it."""
    in_dbt = [asset for asset in subject.assets if "dbt" in asset.platforms]
    chosen = in_dbt if len(in_dbt) == 1 else subject.assets
    if len(chosen) > MAX_NAMESAKES:
        raise Unclear("which_asset", candidates=[asset.title for asset in chosen])
    return chosen, [asset for asset in subject.assets if asset not in chosen]
