"""The read-only tools on the catalog. Each writes its own answer from the language's phrases."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rootcase.cases.store import Store
from rootcase.cases.wording import shortened
from rootcase.connectors.datahub.context.blast_radius import column_radius
from rootcase.console.ask.assertions import assertions_on
from rootcase.console.ask.feeding import feeding
from rootcase.console.ask.index import Asset, Index
from rootcase.console.ask.language import Language
from rootcase.console.ask.models import Condition, Query
from rootcase.console.ask.nouns import of_kind
from rootcase.console.ask.reading import Unclear
from rootcase.console.ask.wording import subject_of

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
    def __init__(self, index: Index, language: Language, store: Store) -> None:
        self._index, self._language, self._say = index, language, language.say
        self._store = store

    def matching(self, query: Query) -> Result:
        among = self._index.some(query.assets) or list(self._index.assets.values())
        found: dict[Asset, list[str]] = {}
        for asset in of_kind(among, query.kind):
            met = [(each, _meets(asset, each)) for each in query.conditions]
            # What has no columns has none to mark, and is not known to be free of anything.
            blank = not asset.columns and any(each.on == "pii" and each.negated for each in query.conditions)
            if not blank and all((columns is None) == each.negated for each, columns in met):
                marked = [name for _, columns in met for name in columns or ()]
                found[asset] = list(dict.fromkeys(marked or filter(None, [query.column])))
        if any(each.on == "pii" and each.negated for each in query.conditions):
            return self._listing("unmarked", found)
        if query.tool == "owned_by" and found and not query.conditions[0].negated:
            return self._listing("owned_by", found, self._language.join(query.conditions[0].names))
        return self._listing(
            "pii" if query.tool == "pii" and (found or len(query.conditions) == 1) else "search", found
        )

    def owner(self, query: Query) -> Result:
        assets = self._index.some(query.assets)
        lines = [self._owners(asset) for asset in sorted(assets, key=lambda a: not a.owners)]
        return Result(lines if len(lines) == 1 else bullets(self._language, lines), assets)

    def describe(self, query: Query) -> Result:
        assets, lines = self._index.some(query.assets), []
        for asset in assets[:MAX_NAMESAKES]:
            if column := asset.columns.get(query.column or ""):
                lines.append(f"{asset.title}: {self._column(asset, query.column or '')}")
                lines += [f"- {column.description[:MAX_DESCRIPTION]}"] if column.description else []
                continue
            text = asset.description
            text = shortened(text, MAX_DESCRIPTION)
            lines.append(f"{asset.title}: {text or self._say('undescribed')}")
            lines.append(f"- {self._owners(asset)}")
            for phrase, names in (("labels", sorted(asset.labels)), ("has_columns", list(asset.columns))):
                if names:
                    lines.append(f"- {self._say(phrase, names=self._language.join(names, MAX_LINES))}")
        return Result(lines + self._others(assets[MAX_NAMESAKES:]), assets)

    def columns(self, query: Query) -> Result:
        assets, others = _foremost(self._index.some(query.assets))
        lines = []
        for asset in assets:
            phrase = "columns" if asset.columns else "no_columns"
            lines.append(self._say(phrase, name=asset.title, n=len(asset.columns)))
            lines += [f"- {self._column(asset, name)}" for name in asset.columns]
        return Result(lines + self._others(others), assets, mentioned=others)

    def impact(self, query: Query) -> Result:
        graph, column = self._index.graph, query.column
        starts, others = self._starts(query)
        entities = [asset.urn for asset in starts]
        columns: dict[str, list[str]] = {}
        if column:
            for urn, name in graph.walk_columns([(urn, column) for urn in entities], "downstream"):
                columns.setdefault(urn, []).append(name)
            hops = {u: n for start in entities for u, n in column_radius(graph, start, [column]).items()}
        else:
            hops = graph.walk(entities, "downstream")
        result = self._reached("impact", query, hops, columns, starts, others)
        if not query.kind and (checks := self._checks(starts, column, columns)):
            result.lines = [*result.lines, *checks] if result.assets else [*checks, *result.lines[1:]]
        return result

    def _checks(self, starts: list[Asset], column: str | None, below: dict[str, list[str]]) -> list[str]:
        """A line for each sort of check that reads these tables, or this column and those that it reaches."""
        wanted = {asset: set(below[asset.urn]) for asset in self._index.some(below)}
        for asset in starts:
            wanted.setdefault(asset, set()).update([column] if column else ())
        tests = [test for asset in starts for test in self._index.tests_reading(asset, column)]
        sure, possible = assertions_on(self._index, self._store.promotions(active_only=False), wanted)
        return [
            self._say(phrase, names=self._language.join(list(dict.fromkeys(names)), MAX_LINES))
            for phrase, names in (("tests", tests), ("assertions", sure), ("opaque_assertions", possible))
            if names
        ]

    def depends(self, query: Query) -> Result:
        assert query.ends
        (source, others), (target, more) = (_only(self._index.some(end)) for end in query.ends)
        if source is target:
            raise Unclear("not_understood")
        if path := self._path(source, target):
            lines = [self._say("indirect" if query.direct and len(path) > 2 else "path", path=_arrows(path))]
        else:
            lines = [self._say("no_path", name=target.title, other=source.title)]
            if path := self._path(target, source):
                lines.append(self._say("reverse_path", path=_arrows(path)))
        return Result(lines + self._others(others + more), path or [source, target], mentioned=others + more)

    def _path(self, source: Asset, target: Asset) -> list[Asset]:
        """A shortest one, or none."""
        graph = self._index.graph
        hops = {source.urn: 0} | graph.walk([source.urn], "downstream")
        if target.urn not in hops:
            return []
        path = [target.urn]
        for hop in reversed(range(hops[target.urn])):
            level = graph.neighbours([urn for urn in hops if hops[urn] == hop], "downstream")
            path.insert(0, min(urn for urn, below in level.items() if path[0] in below))
        return self._index.some(path)

    def upstream(self, query: Query) -> Result:
        graph, column = self._index.graph, query.column
        starts, others = self._starts(query)
        entities = [asset.urn for asset in starts]
        hops: dict[str, int] = {}
        columns: dict[str, list[str]] = {}
        for hop, level in enumerate(feeding(graph, [(urn, column) for urn in entities]) if column else (), 1):
            for urn, name in level:
                hops.setdefault(urn, hop)
                columns.setdefault(urn, []).append(name)
        every = [(asset.urn, name) for asset in starts for name in asset.columns]
        if column and (hops or graph.walk_columns(every, "upstream", 1)):
            return self._reached("upstream", query, hops, columns, starts, others)
        whole = query.model_copy(update={"column": None})
        result = self._reached("upstream", whole, graph.walk(entities, "upstream"), {}, starts, others)
        result.lines[:0] = [self._say("no_column_lineage")] if column and result.assets else []
        return result

    def _starts(self, query: Query) -> tuple[list[Asset], list[Asset]]:
        assets = self._index.some(query.assets)
        return (assets, []) if query.column else _foremost(assets)

    def _reached(
        self,
        phrase: str,
        query: Query,
        hops: dict[str, int],
        columns: dict[str, list[str]],
        starts: list[Asset],
        others: list[Asset],
    ) -> Result:
        near = sorted(
            (urn for urn in hops if hops[urn] == 1 or not query.direct), key=lambda urn: (hops[urn], urn)
        )
        found = {a: columns.get(a.urn, []) for a in of_kind(self._index.some(near), query.kind)}
        name = subject_of(
            query.model_copy(update={"assets": [a.urn for a in starts]}), self._language, self._index
        )
        result = self._listing("search" if query.kind and not found else phrase, found, name)
        result.lines += self._others(others)
        result.mentioned = [*starts, *others]
        return result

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


def _meets(asset: Asset, condition: Condition) -> list[str] | None:
    """None if it does not, and else the columns by which it does."""
    wanted = set(condition.names)
    if condition.on in ("pii", "label"):
        pii = condition.on == "pii"
        columns = [
            name for name, each in asset.columns.items() if (each.pii if pii else wanted & each.labels)
        ]
        return columns if columns or (asset.pii if pii else wanted & asset.labels) else None
    held = {"schema": asset.schemas, "platform": asset.platforms}.get(condition.on, asset.owners)
    return [] if (wanted.intersection(held) if wanted else held) else None


def _foremost(assets: list[Asset]) -> tuple[list[Asset], list[Asset]]:
    """Of a table's copies on several platforms, the one that dbt has. The others are named beside it."""
    in_dbt = [asset for asset in assets if "dbt" in asset.platforms]
    copies = len({asset.name.rpartition(".")[2].lower() for asset in assets}) == 1
    chosen = in_dbt if len(in_dbt) == 1 and copies else assets
    if len(chosen) > MAX_NAMESAKES:
        raise Unclear("which_asset", candidates=[asset.title for asset in chosen])
    return chosen, [asset for asset in assets if asset not in chosen]


def _only(assets: list[Asset]) -> tuple[Asset, list[Asset]]:
    """Yes or no is said of one asset."""
    chosen, others = _foremost(assets)
    if len(chosen) != 1:
        raise Unclear("which_asset", candidates=[asset.title for asset in chosen])
    return chosen[0], others


def _arrows(path: Sequence[Asset]) -> str:
    return " → ".join(asset.title for asset in path)
