"""How a model's rows differ between two replays. Rows are matched by their key, where a test declares one."""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from rootcase.cases.models.finding import Record
from rootcase.cases.scrub import MASK, scrub
from rootcase.cases.wording import clip, count, listed
from rootcase.proof.replay.questions import Ctes, Question, Texts
from rootcase.proof.replay.replayer import steady
from rootcase.proof.tables.fields import family_of
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.tree import Expr, cast, column, count_if, cte, named, numbered, stacked, tree

MAX_EXAMPLES = 3
MAX_SHOWN = 8
"""The columns of an example."""
MAX_CELL = 80
TOGETHER = 10
"""The columns that one question is about, at three cells for each."""
MODULUS = 1_000_003


class ColumnChange(Record):
    name: str
    change: str = "values"
    """`values`, `type`, `added` or `removed`."""
    rows: int | None = None
    """Those in which its value changed. Only a key can tell."""
    total_before: float | None = None
    total_after: float | None = None
    """The sums of a number whose values may be shown."""
    nulls_before: int | None = None
    nulls_after: int | None = None


class Example(Record):
    before: dict[str, str | None] | None
    after: dict[str, str | None] | None


class Difference(Record):
    rows_before: int = 0
    rows_after: int = 0
    added: int = 0
    removed: int = 0
    changed: int = 0
    """With no key, a row that changed is one removed and one added."""
    key: list[str] = []
    columns: list[ColumnChange] = []
    examples: list[Example] = []

    @property
    def is_none(self) -> bool:
        return not (self.added or self.removed or self.changed or self.columns)

    @property
    def words(self) -> str:
        """What the edit does, as a clause that follows "it"."""
        told = [
            f"{verb} the column{'s' * (len(names) > 1)} {listed(names, 6)}"
            for verb, change in (("adds", "added"), ("removes", "removed"), ("retypes", "type"))
            if (names := [each.name for each in self.columns if each.change == change])
        ]
        of, moved = count(self.rows_before, "row"), [c.name for c in self.columns if c.change == "values"]
        alike = not self.key and self.added == self.removed
        if changed := self.changed or (self.added if alike else 0):
            told.append(f"changes {f'{listed(moved, 6)} in ' if moved else ''}{changed:,} of {of}")
        if self.removed and not alike:
            verb = "changes or removes" if self.added and not self.key else "removes"
            told.append(f"{verb} {self.removed:,} of {of}")
        if self.added and not alike:
            unsure = self.removed and not self.key
            told.append(
                f"leaves {self.rows_after:,}"
                if unsure
                else f"adds {count(self.added, 'row')} to {self.rows_before:,}"
            )
        return listed(told, len(told)) if told else "gives identical rows"


class Side(NamedTuple):
    rows: Expr
    types: Mapping[str, str]


def key_of(project: Project, node: Node) -> list[str]:
    """In lower case, or empty."""
    for test in filter(None, (project.nodes[child].test for child in project.children[node.id])):
        if test.attached_to == node.id and not test.where:
            if test.generic == "unique" and test.column:
                return [test.column.lower()]
            if isinstance(several := test.arguments.get("combination_of_columns"), list):
                return [str(each).lower() for each in several]
    return (
        [each.lower() for each in node.contract.unique[0]] if node.contract and node.contract.unique else []
    )


class Comparison:
    """Its questions must be answered before it is read."""

    def __init__(
        self, name: str, before: Side, after: Side, key: Sequence[str], shown: Set[str] | None
    ) -> None:
        """`shown` has the lower-case columns whose values may be told. None asks for no examples."""
        self._sides, self._shown = (before, after), shown or set()
        self._spelled = [{each.lower(): each for each in side.types} for side in self._sides]
        self._common = [each for each in self._spelled[1] if each in self._spelled[0]]
        self._key = list(key) if set(key) <= set(self._common) else []
        self._name = name
        ctes = list(self._ctes())
        least = tree("least(t.was, t.kept)")
        counts = [tree("sum(t.was - {})", least), tree("sum(t.kept - {})", least), tree("sum({})", least)]
        self._counts = Question(counts, cte(f"{name}_keys"), ctes)
        self._groups = self._in_groups(TOGETHER)
        self._totals = [
            [Question(self._totalled(side, group), cte(f"{name}_{side}"), ctes) for group in self._groups]
            for side in (0, 1)
        ]
        self._moved = [
            Question([count_if(column(f"differs{i}")) for i in group], self._pairs(group), ctes)
            for group in (self._in_groups(3 * TOGETHER) if self._key else ())
        ]
        self._examples = [self._some_pairs(group, ctes) for group in (() if shown is None else self._groups)]
        self.questions = [self._counts, *self._totals[0], *self._totals[1], *self._moved, *self._examples]

    def _in_groups(self, size: int) -> list[range]:
        columns = range(len(self._common))
        return [columns[at : at + size] for at in range(0, len(columns) or 1, size)]

    def _type(self, side: int, name: str) -> str:
        return self._sides[side].types[self._spelled[side][name]]

    def _value(self, side: int, name: str) -> Expr:
        """Comparable with the other side's: as it is, or else as text that float noise does not move."""
        value, kinds = column(self._spelled[side][name]), {self._type(each, name) for each in (0, 1)}
        kind = self._type(side, name)
        numbers, exact = (
            {family_of(each) for each in kinds} == {"number"},
            kinds.isdisjoint(("DOUBLE", "FLOAT")),
        )
        if exact and len(kinds) == 1 and family_of(kind) != "other":
            return value
        if exact and numbers:
            return cast(value, "DECIMAL(38, 9)")
        return steady(value, "DOUBLE" if numbers else kind)

    def _is_summed(self, name: str) -> bool:
        numbers = all(family_of(self._type(side, name)) == "number" for side in (0, 1))
        return numbers and name in self._shown and name not in self._key

    def _ctes(self) -> Iterator[tuple[str, Expr]]:
        name, values = self._name, [column(f"v{index}") for index in range(len(self._common))]
        keys = [values[self._common.index(each)] for each in self._key] or values
        for side in (0, 1):
            cells = numbered((self._value(side, each) for each in self._common), "v")
            cells += [
                named(column(self._spelled[side][each]), f"r{i}")
                for i, each in enumerate(self._common)
                if each in self._shown
            ]
            rows = tree("SELECT {} FROM {} AS t", cells or [tree("1 AS v")], self._sides[side].rows)
            select = "SELECT t.*, hash({}) AS h, hash({}) AS k FROM {} AS t"
            yield f"{name}_{side}", tree(select, values or [tree("1")], keys or [tree("1")], rows)
        both = stacked(
            [
                tree("SELECT h, k, {} AS n FROM {} AS t", 2 * side - 1, cte(f"{name}_{side}"))
                for side in (0, 1)
            ]
        )
        select = """SELECT k, sum(greatest(-n, 0)) AS was, sum(greatest(n, 0)) AS kept,
                min(CASE WHEN n < 0 THEN h END) AS old_row, min(CASE WHEN n > 0 THEN h END) AS new_row
            FROM (SELECT h, min(k) AS k, sum(n) AS n FROM {} AS t GROUP BY h HAVING sum(n) <> 0) AS t
            GROUP BY k"""
        yield f"{name}_keys", tree(select, both)

    def _totalled(self, side: int, group: range) -> list[Expr]:
        cells = [tree("count(*)")]
        for index in group:
            value, summed = column(f"v{index}"), self._is_summed(self._common[index])
            cells.append(tree("count(*) - count({})", value))
            cells.append(tree("NULL") if self._key else tree("sum(hash({}) % {})", value, MODULUS))
            cells.append(tree("sum({})", cast(column(f"r{index}"), "DOUBLE")) if summed else tree("NULL"))
        return cells

    def _joined(self, cells: list[Expr], keys: Expr, join: str) -> Expr:
        select = "SELECT {} FROM {} AS t JOIN {} AS a ON a.h = t.old_row JOIN {} AS b ON b.h = t.new_row"
        return tree(select.replace("JOIN", join), cells, keys, cte(f"{self._name}_0"), cte(f"{self._name}_1"))

    def _pairs(self, group: range) -> Expr:
        cells = [
            named(tree("{} IS DISTINCT FROM {}", column(f"v{i}", "a"), column(f"v{i}", "b")), f"differs{i}")
            for i in group
        ]
        return self._joined(cells, cte(f"{self._name}_keys"), "JOIN")

    def _some_pairs(self, group: range, ctes: Ctes) -> Question:
        keys = tree("SELECT * FROM {} AS t ORDER BY k LIMIT {}", cte(f"{self._name}_keys"), MAX_EXAMPLES)

        def told(index: int, side: int) -> Expr:
            name = self._common[index]
            value = (
                steady(column(f"r{index}", "ab"[side]), self._type(side, name))
                if name in self._shown
                else MASK
            )
            return named(value, f"{'ab'[side]}{index}")

        cells = [
            *map(column, ("k", "was", "kept")),
            *(told(index, side) for index in group for side in (0, 1)),
        ]
        pairs = tree("SELECT DISTINCT * FROM {} AS t", self._joined(cells, keys, "LEFT JOIN"))
        return Question([column(each.alias_or_name) for each in cells], pairs, ctes)

    def read(self) -> Difference:
        """Raises `QueryError` if a question got none."""
        [(removed, added, changed)] = ([_whole(cell) for cell in row] for row in _rows(self._counts))
        sizes = [_whole(_rows(side[0])[0][0]) for side in self._totals]
        was, now = ([cell for each in side for cell in _rows(each)[0][1:]] for side in self._totals)
        moved = [_whole(cell) for each in self._moved for cell in _rows(each)[0]]
        found = Difference(
            rows_before=sizes[0], rows_after=sizes[1], added=added, removed=removed, changed=changed
        )
        found.key = [self._spelled[1][each] for each in self._key]
        for index, name in enumerate(self._common):
            (nulls, digest, total), after = (each[3 * index : 3 * index + 3] for each in (was, now))
            if moved[index] if moved else (sizes[0] == sizes[1] and digest != after[1]):
                found.columns.append(
                    ColumnChange(
                        name=self._spelled[1][name],
                        rows=moved[index] if moved else None,
                        total_before=_number(total),
                        total_after=_number(after[2]),
                        nulls_before=_whole(nulls),
                        nulls_after=_whole(after[0]),
                    )
                )
            if self._type(0, name) != self._type(1, name):
                found.columns.append(ColumnChange(name=self._spelled[1][name], change="type"))
        for side, change in enumerate(("removed", "added")):
            lone = (own for name, own in self._spelled[side].items() if name not in self._common)
            found.columns += [ColumnChange(name=each, change=change) for each in lone]
        found.examples = list(self._told({each.name for each in found.columns}))
        return found

    def _told(self, moved: set[str]) -> Iterator[Example]:
        """A row is told by its key and the columns that changed, and then by those that come first."""
        names = [self._spelled[1][each] for each in self._common]
        wanted = sorted(names, key=lambda name: (name.lower() not in self._key, name not in moved))[
            :MAX_SHOWN
        ]
        groups = [{row[:3]: row[3:] for row in _rows(each)} for each in self._examples]
        for pair in sorted(groups[0], key=str) if groups else ():
            cells = [cell and clip(scrub(cell), MAX_CELL) for group in groups for cell in group.get(pair, ())]
            sides = (dict(zip(names, cells[side::2], strict=False)) for side in (0, 1))
            before, after = ({name: side.get(name) for name in wanted} for side in sides)
            yield Example(
                before=before if _whole(pair[1]) else None, after=after if _whole(pair[2]) else None
            )


def _rows(question: Question) -> Texts:
    if isinstance(question.answer, QueryError):
        raise question.answer
    return question.answer


def _whole(text: str | None) -> int:
    return round(float(text or 0))


def _number(text: str | None) -> float | None:
    return float(f"{float(text):.12g}") if text and abs(float(text)) < 1e300 else None
