"""Which columns are PII: those that the project marks, and those that share their values."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from rootcase.cases.store.tables.pii_marks import HARMLESS, CatalogMarks
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.lineage.graph import ColumnRef, Derivation, NodeLineage
from rootcase.warehouse.lineage.tracer import Lineage

ASSETS = ("source", "seed", "snapshot", "model")
_LABEL_KEYS = ("tag", "classification", "sensitivity", "category", "privacy", "policy", "label")
_NO = frozenset({"", "false", "no", "n", "none", "off", "0"})
_DENIAL = re.compile(r"(^|_)(non|not|no)_|_(free|false|none)$|^[a-z]+_no$")


def _normal(word: object) -> str:
    return str(word).strip().lower().replace("-", "_").replace(" ", "_")


def _is_marked(tags: Iterable[object], meta: Mapping[str, Any], words: frozenset[str]) -> bool:
    if any(_normal(tag) in words for tag in tags):
        return True
    for name, value in meta.items():
        key = _normal(name)
        if key.removeprefix("contains_").removeprefix("is_").removeprefix("has_") in words:
            if value and _normal(value) not in _NO:
                return True
        elif isinstance(value, Mapping):
            if _is_marked((), value, words):
                return True
        elif any(label in key for label in _LABEL_KEYS):
            labels = value if isinstance(value, list | tuple) else str(value).split(",")
            if _is_marked(labels, {}, words):
                return True
    return False


def _is_released(tags: Iterable[object], meta: Mapping[str, Any]) -> bool:
    return _is_marked(tags, meta, frozenset({HARMLESS})) or meta.get("pii") is False


def names_a_mark(name: str, tags: Iterable[str]) -> bool:
    """Whether a tag or term is one: `PII`, `Classification.Sensitive`, `pii_email`, not `PII-free`."""
    parts = re.sub(r"[\W_]+", "_", name.lower()).strip("_")
    if _DENIAL.search(parts):
        return False
    return any(f"_{_normal(tag)}_" in f"_{parts}_" for tag in tags)


def whole_marks_in_dbt(node: Node, tags: Iterable[str]) -> list[str]:
    """The words by which the project marks an asset as a whole."""
    return [tag for tag in tags if _is_marked(node.tags, node.meta, frozenset({_normal(tag)}))]


class Marks:
    """Resolved when it is made. In a project with no marks, nothing is traced."""

    def __init__(
        self, project: Project, lineage: Lineage, tags: Iterable[str], catalog: CatalogMarks | None = None
    ) -> None:
        catalog = catalog or CatalogMarks()
        self._project = project
        self._lineage = lineage
        self.columns: dict[str, set[str]] = {}
        """By asset. Every asset with any PII is a key."""
        self._whole: set[str] = set()
        self._by_table: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        words = frozenset(_normal(tag) for tag in tags)
        # Tests are left out: dbt gives them the tags of the column that they test.
        assets = [node for node in project.nodes.values() if node.kind in ASSETS]
        declared: list[ColumnRef] = []
        self._released: set[ColumnRef] = set()
        for node in assets:
            self._by_table[_table(node)].append(node.id)
            names = [name for name, c in node.columns.items() if _is_marked(c.tags, c.meta, words)]
            names += catalog.columns.get(node.id, ())
            if node.id in catalog.assets or _is_marked(node.tags, node.meta, words):
                self._mark_whole(node.id)
                names += lineage.of(node.id).columns
            for name, column in node.columns.items():
                if _is_released(column.tags, column.meta):
                    self._released |= {ColumnRef(node.id, name), *lineage.origins(ColumnRef(node.id, name))}
            if _is_released(node.tags, node.meta):
                self._released.add(ColumnRef(node.id, "*"))
            declared += (ColumnRef(node.id, name) for name in names)
        self._spread_up(declared)
        self._cover_renames()
        self._spread_down()

    def covers(self, ref: ColumnRef) -> bool:
        if ref.asset in self._whole or ref.column in self.columns.get(ref.asset, ()):
            return True
        # A stale table can hold a column that its SQL no longer makes, so nothing vouches for it.
        node = self._project.nodes.get(ref.asset)
        below_pii = node is not None and any(parent in self.columns for parent in node.parents)
        return below_pii and ref.column not in self._lineage.of(ref.asset).columns

    def releases(self, ref: ColumnRef) -> bool:
        return not self._released.isdisjoint((ref, ColumnRef(ref.asset, "*")))

    def feeds(self, derivation: Derivation | None) -> bool:
        return derivation is not None and any(self._carries(ref) for ref in derivation.feeds)

    def hides_unlisted(self, lineage: NodeLineage) -> bool:
        """Whether a column that the lineage does not list could be PII."""
        if lineage.problem and not lineage.inputs:  # it cannot even be tokenized, so it may read anything
            return bool(self.columns)
        unlisted = [a for group in lineage.stars for a in group if not self._lineage.lists_all_columns(a)]
        reached = [*unlisted, *(lineage.inputs if lineage.problem else ())]
        return self.feeds(lineage.rest) or any(asset in self.columns for asset in reached)

    def _carries(self, ref: ColumnRef) -> bool:
        """As `covers`, but a column that is merely missing from a parent has no values to pass on."""
        if ref.asset in self._whole or ref.column in self.columns.get(ref.asset, ()):
            return True
        if ref.asset not in self.columns or ref.column in self._lineage.of(ref.asset).columns:
            return False
        return self.feeds(self._lineage.derivation(ref))

    def _mark_whole(self, asset: str) -> None:
        self._whole.add(asset)
        self.columns.setdefault(asset, set())

    def _twins(self, asset: str) -> list[str]:
        """Other assets on the same table, such as a source that points at a seed."""
        return [twin for twin in self._by_table[_table(self._project.nodes[asset])] if twin != asset]

    def _spread_up(self, stack: list[ColumnRef]) -> None:
        while stack:
            ref = stack.pop()
            marked = self.columns.setdefault(ref.asset, set())
            if ref.column in marked:
                continue
            marked.add(ref.column)
            stack += (ColumnRef(twin, ref.column) for twin in self._twins(ref.asset))
            lineage = self._lineage.of(ref.asset)
            if lineage.problem:
                stack += (feed for feed in lineage.steers if feed.column == ref.column)
            else:
                stack += self._lineage.derivation(ref).feeds

    def _cover_renames(self) -> None:
        """When a source or seed has lost a PII column, any column that the project never names may be it."""
        for asset, marked in self.columns.items():
            node, present = self._project.nodes[asset], self._lineage.of(asset).columns.keys()
            if node.kind not in ("source", "seed") or marked <= present:
                continue
            named = set(node.columns)
            for child in map(self._lineage.of, self._project.children[asset]):
                if not child.problem:
                    passes_all = any(asset in group for group in child.stars)
                    used = [] if passes_all else [d.feeds | d.steers for d in child.columns.values()]
                    named |= {ref.column for ref in child.steers.union(*used) if ref.asset == asset}
            marked |= present - named

    def _spread_down(self) -> None:
        changed = list(self.columns)
        while changed:
            asset = changed.pop()
            for twin in self._twins(asset):
                if self._extend(twin, self.columns[asset], whole=asset in self._whole):
                    changed.append(twin)
            for child in self._project.children[asset]:
                if self._project.nodes[child].kind not in ASSETS:
                    continue
                lineage = self._lineage.of(child)
                fed = {name for name, derivation in lineage.columns.items() if self.feeds(derivation)}
                unlisted = self.hides_unlisted(lineage) or any(asset in group for group in lineage.stars)
                if (fed or unlisted) and self._extend(child, fed, whole=lineage.problem is not None):
                    changed.append(child)

    def _extend(self, asset: str, columns: set[str], *, whole: bool) -> bool:
        """Adds marks, and says whether any was new."""
        if asset in self.columns and columns <= self.columns[asset] and (asset in self._whole or not whole):
            return False
        self.columns.setdefault(asset, set()).update(columns)
        if whole:
            self._mark_whole(asset)
        return True


def _table(node: Node) -> tuple[str, ...]:
    relation = node.relation
    return (
        (relation.database.lower(), relation.schema.lower(), relation.name.lower())
        if relation
        else (node.id,)
    )
