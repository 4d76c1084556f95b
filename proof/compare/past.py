"""What a table is held against: the baseline, or its own earlier rows, or those outside the slice."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from sqlglot import exp

from rootcase.cases.models.finding import Slice
from rootcase.cases.wording import listed
from rootcase.proof.change import Change, Detail, History, Marked, Repair, Strength
from rootcase.proof.compare.matching import find_partners
from rootcase.proof.compare.partners import Partner
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.locate import Place, locate
from rootcase.proof.tables.profile import FieldProfile, Profile, measure
from rootcase.proof.tables.regions import EVERYWHERE, Region
from rootcase.proof.tables.statistics import MIN_SAMPLE, unusually_many
from rootcase.proof.tables.table import Table
from rootcase.warehouse.sql.narrowing import known_within
from rootcase.warehouse.sql.text import literals
from rootcase.warehouse.sql.tree import FALSE, TRUE, Expr, all_of, tree, unless
from rootcase.warehouse.turns import for_each, once, remembered

QUANTILE_WEIGHT = 5
"""Quantiles at each twentieth give a distribution as closely as a sample of five times as many values."""
NEARLY_ALL = 0.95
RARE = 0.02
"""Where more of the healthy rows than this have a flag, it singles out nothing without the slice."""


class Flag(NamedTuple):
    sql: Expr
    field: Field | None = None
    before: int | None = None
    """How many rows had it when healthy, if the statistics say."""


class Tally(NamedTuple):
    flag: Flag
    total: int
    healthy_rows: int
    among_healthy: int
    in_slice: int


class Excess(NamedTuple):
    """Rows that have a flag, beyond those that always had it."""

    flag: Expr
    history: History
    overlap: float
    rows: int
    before: int
    focus: float = 1.0


@dataclass(eq=False)
class Past:
    inquiry: Inquiry
    table: Table
    read: set[str]
    """The lower-case columns that the check depends on."""
    size: Slice | None = None
    slice: Expr | None = None
    """None when it is the whole table."""
    failing: int = 1
    peers: "dict[str, Past]" = dataclasses.field(default_factory=dict)
    """Every table of the inquiry, as the same check sees it."""
    _partners: dict[Field, list[Partner]] = dataclasses.field(default_factory=dict)

    def partners(self, field: Field) -> list[Partner]:
        return remembered(self._partners, field, partial(find_partners, self, field))

    @property
    def fields(self) -> list[Field]:
        return [field for field in self.table.fields if field.column.lower() in self.read]

    @property
    def recorded(self) -> bool:
        return bool(self.table.then and self.table.then.rows)

    @once
    def new_rows(self) -> Region | None:
        """The rows that came after the healthy ones."""
        table = self.table
        if self.recorded:
            return table.arrivals[0] if table.arrivals else None
        if not table.axes or table.now.rows < 2 * MIN_SAMPLE:
            return None
        axis = table.axes[0]
        low, high = axis.bulk
        first = None
        if self.slice is not None:
            (first,) = table.aggregate(
                [tree("min({})", axis.position)], f"where the slice of {table.label} starts", self.slice
            )
        if first is not None and first - low >= 0.25 * (high - low):
            # A fault may begin a little before the first row that it makes fail.
            return axis.within(int(min(first, high) - 0.05 * (high - low)))
        return None if self._has_outside else axis.within(int(low + 0.6 * (high - low)))

    @property
    def _has_outside(self) -> bool:
        return self.slice is not None and self.size is not None and self.size.rows <= 0.7 * self.size.of

    @once
    def old(self) -> Expr:
        """The rows that are taken to be healthy, where no fingerprint says more."""
        outside = unless(self.slice) if self._has_outside and self.slice is not None else None
        if self.new_rows:
            return all_of([unless(self.new_rows.sql), outside if self.recorded else None])
        return outside or FALSE

    @once
    def then(self) -> Profile | None:
        table = self.table
        if self.recorded or self.old is FALSE:
            return table.then if self.recorded else None
        rows = tree("SELECT * FROM {} AS t WHERE {}", table.source, self.old)
        found = measure(table.ask, rows, f"the healthy rows of {table.label}", table.fields)
        return found if found.rows else None

    def before(self, field: Field) -> FieldProfile | None:
        if self.recorded:
            return self.table.before(field)
        return self.then.fields[field.key] if self.then else None

    @property
    def words(self) -> str:
        """What the healthy rows are, as the subject of a sentence."""
        return (
            "the last healthy build"
            if self.recorded
            else "the earlier rows"
            if self.new_rows
            else "the other rows"
        )

    def history(self, what: str) -> History:
        strength = Strength.BASELINE if self.recorded else Strength.PAST if self.new_rows else Strength.FAINT
        return History(strength, f"{self.words.capitalize()} had {what}.")

    def is_category(self, field: Field) -> bool:
        """Whether the healthy rows shared a few values, as opposed to having one each."""
        before = self.before(field)
        if not (before and before.values) or field.parsed or field == self.table.own_id:
            return False
        coded = field.family != "number" or self.table.identifies(field)
        return coded and sum(before.values.values()) >= 2 * len(before.values)

    def new_values(self, field: Field) -> list[str]:
        """Those of a category that the healthy rows did not have."""
        before, now = self.before(field), self.table.stats(field).values
        return sorted(now.keys() - before.values.keys()) if now and before and before.values else []

    def new_kind_of_row(self, rows: Expr, changed: Sequence[Field]) -> str:
        """The new values that just these rows have. A new product or currency may rightly be unusual."""
        found = []
        for field in (each for each in self.table.fields if each not in changed and self.is_category(each)):
            if values := self.new_values(field):
                flag = tree("{} IN ({})", field.text, values)
                total, theirs, both = self.table.count(
                    [rows, flag, all_of([flag, rows])], f"whether the rows have a new {field.label}"
                )
                if both >= NEARLY_ALL * total and both >= 0.7 * theirs:
                    found.append(f"{field.label} {literals(values[:3])}")
        return listed(found)

    def altered(self, field: Field) -> list[int]:
        """The partitions of healthy rows in which the field has since changed."""
        prints = self.table.fingerprints
        return prints.altered(field) if prints and prints.knows(field) else []

    def healthy(self, field: Field | None = None) -> Expr:
        prints = self.table.fingerprints
        if prints is None or not prints.kept or (field and not prints.knows(field)):
            return self.old
        intact = sorted(set(prints.kept) - set(self.altered(field) if field else ()))
        return prints.flag(intact) if 4 * len(intact) >= len(prints.cut.parts) else self.old

    @once
    def place(self) -> Place:
        """The period and the segment that the slice lies in."""
        return Place(self.table.now.rows) if self.slice is None else locate(self.table, self.slice)

    def values(self, field: Field, where: Expr, value: Expr | None = None) -> list[float]:
        """A sorted sample of the field, or of another value in its place."""
        number = field.position_of(field.sql if value is None else value)
        rows = self.table.sample(
            [number], all_of([where, tree("{} IS NOT NULL", number)]), f"a sample of {self.table.name(field)}"
        )
        return sorted(row[0] for row in rows if abs(row[0]) < 1e300)

    def usual(self, field: Field, segment: Region = EVERYWHERE) -> list[float]:
        """A sorted sample of the field's healthy values: in this segment, if it had enough of them."""
        stats, healthy = self.before(field), self.healthy(field)
        spoiled = healthy is self.old and self.altered(field)
        for where in () if spoiled else (all_of([healthy, segment.sql]), healthy):
            if len(found := self.values(field, where)) >= MIN_SAMPLE:
                return found
        if stats is None or stats.low is None or stats.high is None or not stats.quantiles:
            return []
        return sorted([stats.low, *stats.quantiles * QUANTILE_WEIGHT, stats.high])

    def typical(self, field: Field) -> Expr:
        """A placeholder: an ordinary value of the field, which need not leave the warehouse."""
        stats = self.before(field)
        if stats and stats.values and not self.table.identifies(field):
            return field.typed(max(stats.values, key=stats.values.__getitem__))
        if stats and stats.quantiles and field.family == "number":
            middle = stats.quantiles[len(stats.quantiles) // 2]
            return field.typed(int(middle) if field.integer else middle)
        healthy = all_of([None if self.old is FALSE else self.old, tree("{} IS NOT NULL", field.sql)])
        return tree(
            "SELECT {0} FROM {1} AS t WHERE {2} GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1",
            field.sql,
            self.table.source,
            healthy,
        )

    def change(self, field: Field, found: Excess, kind: str, claim: str, detail: Detail) -> Change:
        """A change in one field of some rows, which is probed with a placeholder."""
        table = self.table
        placeholder = table.changing({field: self.typical(field)}, found.flag)
        return Change(
            table.id,
            field.column,
            kind,
            claim,
            f"Have the owner of {table.label} look at {field.label} in these rows, and find what wrote them.",
            found.history,
            detail,
            marked=Marked(table, found.flag, (field.label,)),
            probe=Repair(f"with a placeholder for {field.label} in these rows", {table.id: placeholder}),
            overlap=found.overlap,
            focus=found.focus,
            past=self,
            subject=(field,),
        )

    def overlap(self, rows: int) -> float:
        """The share of the failing rows that so many rows of the slice may account for."""
        if self.size is None or self.size.whole:
            return 0.0
        if self.slice is None:
            return rows / max(1, self.size.of)
        return min(1.0, rows / max(1, min(self.failing, self.size.rows)))

    def excesses(self, flags: Sequence[Flag], what: str) -> list[Excess | None]:
        """None for a flag that marks no row, or none that is new or in the slice."""
        purpose, possible = f"{what} in {self.table.label}", [each for each in flags if each.sql is not FALSE]
        table = self.table
        settled = (
            table.is_large and table.is_recorded and all(p.growth for f in possible for p in self._read_by(f))
        )
        counts = (
            self._tally_near(possible, table.growth.new, purpose)
            if settled and table.growth
            else self._tally(possible, purpose)
        )
        found = iter([each and self._excess(*each) for each in counts])
        return [None if flag.sql is FALSE else next(found) for flag in flags]

    def _read_by(self, flag: Flag) -> list[Table]:
        """The tables that it looks rows up in, itself or through a model."""
        project, named = self.inquiry.project, {each.name for each in flag.sql.find_all(exp.Table)}
        read = [node.id for node in project.nodes.values() if node.relation and node.relation.sql in named]
        return [self.peers[asset].table for asset in project.upstream(*read) if asset in self.peers]

    def _tally(self, flags: list[Flag], purpose: str) -> list[Tally | None]:
        def tally(flag: Flag, total: int) -> Tally | None:
            if not total:
                return None
            healthy = self.healthy(flag.field)
            cells = [healthy, all_of([flag.sql, healthy]), all_of([flag.sql, self.slice])]
            return Tally(flag, total, *self.table.count(cells, purpose))

        totals = self.table.count([flag.sql for flag in flags], purpose)
        return for_each(lambda pair: tally(*pair), zip(flags, totals, strict=True))

    def _tally_near(self, flags: list[Flag], new: Expr, purpose: str) -> list[Tally | None]:
        """Of a table that has only gained rows. The older ones are read only for a flag that is in the
        slice or in new rows, and of which the baseline does not say how many had it."""
        table = self.table

        def is_new(flag: Flag) -> bool:
            return flag.before == 0 and all(map(table.grew_with, self._read_by(flag)))

        def tally(flag: Flag, fresh: int, sliced: int) -> Tally | None:
            if not (fresh or sliced):
                return None
            old = flag.before if flag.before or is_new(flag) else None
            if old is None:
                (old,) = table.count([all_of([flag.sql, unless(new)])], purpose)
            flag = flag if old else flag._replace(sql=known_within(flag.sql, new))
            return Tally(flag, fresh + old, table.usual.rows, old, sliced)

        # A new row can give its older twin the flag, and that is then counted with it.
        recent = [known_within(each.sql, new) if is_new(each) else all_of([new, each.sql]) for each in flags]
        inside = [all_of([self.slice, each.sql]) for each in flags]
        fresh, sliced = for_each(lambda some: table.count(some, purpose), (recent, inside))
        return for_each(lambda each: tally(*each), zip(flags, fresh, sliced, strict=True))

    def _excess(self, flag: Flag, total: int, sound: int, old: int, sliced: int) -> Excess | None:
        table, healthy = self.table, self.healthy(flag.field)
        inside = TRUE if self.slice is None else self.slice
        size = self.size.rows if self.size and self.slice is not None else table.now.rows
        overlap = self.overlap(sliced)
        before, among = (
            (old, sound) if flag.before is None or not self.then else (flag.before, self.then.rows)
        )
        if not among:
            return (
                Excess(flag.sql, History(Strength.NONE), overlap, total, 0)
                if 2 * total <= table.now.rows or size < MIN_SAMPLE
                else None
            )
        if not before:
            return Excess(flag.sql, self.history("none"), overlap, total, 0, sliced / total)
        rate, later = before / among, all_of([flag.sql, unless(healthy)])
        history = self.history(f"{before:,} in {among:,} rows")
        if unusually_many(total - old, table.now.rows - sound, rate) or (
            table.now.rows <= among and total > before
        ):
            history = history._replace(strength=min(history.strength, Strength.PAST))
            if rate >= RARE and not sliced:
                return None
            return Excess(
                later if rate < RARE else all_of([later, inside]),
                history,
                overlap,
                total - old,
                before,
                min(1.0, sliced / max(1, total - old)),
            )
        if not sliced or self.slice is None:
            return None
        strength = Strength.FAINT if unusually_many(sliced, size, rate) else Strength.CHRONIC
        return Excess(
            all_of([flag.sql, inside]), history._replace(strength=strength), overlap, sliced, before
        )
