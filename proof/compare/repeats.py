"""Rows that are there more than once: exactly, under one key, or under a new id."""

from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp

from rootcase.cases.models.finding import Basis, Invariant
from rootcase.cases.wording import listed
from rootcase.proof.change import Change, Detail, Marked, Repair, Strength
from rootcase.proof.compare.past import Excess, Flag, Past
from rootcase.proof.compare.scene import Scene, span_of
from rootcase.proof.invariants import rules
from rootcase.proof.tables.fields import Ask, Field, batches
from rootcase.proof.tables.profile import row_hash
from rootcase.proof.tables.regions import DAY
from rootcase.proof.tables.statistics import MIN_SAMPLE
from rootcase.warehouse.sql.tree import TRUE, Expr, all_of, column, named, numbered, render, text_key, tree
from rootcase.warehouse.turns import for_each

NEARLY_UNIQUE = 0.02
"""The share of its healthy rows that may repeat in a key."""


def measure(scene: Scene, past: Past) -> Iterator[Change]:
    keys = _keys(past)
    ways = [_copies(past, keys), *(_shared_key(past, key) for key in keys), _new_ids(past)]
    found = [change for changes in for_each(list, ways) for change in changes]
    if not found:
        where = " while the slice's rows arrived" if _stretch(past) else ""
        suspicion = f"new copies of rows in {past.table.label}{where}"
        scene.inquiry.rule_out(past.table.id, None, suspicion, "Counted, and none is found.")
    yield from found


def extra(same: Sequence[Expr], order: Sequence[Expr]) -> Expr:
    """Flags each row but the first of those that are the same."""
    return tree("row_number() OVER (PARTITION BY {} ORDER BY {}) > 1", same, order)


def differences(
    ask: Ask, rows: Expr, key: Expr, columns: Mapping[str, Expr], where: Expr = TRUE
) -> list[str]:
    """The columns in which rows that share a key differ. `where` picks the keys, by any of their rows."""
    found = []
    for names in batches(list(columns)):
        counts = numbered(tree("count(DISTINCT {})", text_key([columns[name]])) for name in names)
        groups = tree(
            "SELECT {} FROM {} AS t GROUP BY {} HAVING count(*) > 1 AND count(CASE WHEN {} THEN 1 END) > 0",
            counts,
            rows,
            key,
            where,
        )
        most = [tree("max({})", column(f"c{index}")) for index in range(len(names))]
        row = ask(
            tree("SELECT {} FROM {} AS t", most, groups), "in which columns rows that share a key differ"
        ).one
        found += [name for name, values in zip(names, row, strict=True) if (values or 0) > 1]
    return found


def _keys(past: Past) -> list[tuple[Field, ...]]:
    """What told the healthy rows apart. A snapshot repeats its key, but has one version at a time."""
    table = past.table
    if end := table.snapshot_column("dbt_valid_to"):
        named = table.node.config.get("unique_key") or ()
        key = [table.column(str(name)) for name in ([named] if isinstance(named, str) else named)]
        return [(*filter(None, key), end)] if key and all(key) else []
    found: list[tuple[Field, ...]] = [(table.own_id,)] if table.own_id else []
    then = past.then
    for field in past.fields if then else ():
        if (
            then
            and field.plain
            and past.before(field)
            and (field.family == "text" or table.identifies(field))
        ):
            filled = then.rows - then.fields[field.key].nulls
            if then.repeats(field.key) <= NEARLY_UNIQUE * filled and (
                filled >= MIN_SAMPLE or field == table.fields[0]
            ):
                found.append((field,))
    for rule in table.healthy.invariants if table.healthy else ():
        fields = tuple(filter(None, map(table.column, rule.columns)))
        if rule.rule == "unique" and len(fields) == len(rule.columns) > 1:
            found.append(fields)
    return list(dict.fromkeys(found))


def _was_unique(past: Past, key: tuple[Field, ...]) -> bool:
    """By the baseline, which holds a key of several columns only if no rows shared it."""
    then = past.table.then
    if then is None or past.table.node.kind == "snapshot":
        return False
    return len(key) > 1 or (key[0].key in then.fields and not then.repeats(key[0].key))


def _basis(past: Past) -> Basis:
    return "learned" if past.recorded else "structural"


def _change(
    past: Past, found: Excess, kind: str, claim: str, same: Sequence[Field], broken: list[Invariant]
) -> Change:
    table = past.table
    return Change(
        table.id,
        None,
        kind,
        claim,
        f"Remove the extra rows from {table.label}, and find out why they were loaded twice.",
        found.history,
        Detail.ROWS,
        marked=Marked(table, found.flag),
        probe=Repair("with the extra rows set aside", {table.id: table.without(found.flag)}),
        overlap=found.overlap,
        focus=found.focus,
        invariants=broken,
        past=past,
        subject=tuple(same),
        facts={"before": str(found.before)},
    )


def _copies(past: Past, keys: list[tuple[Field, ...]]) -> Iterator[Change]:
    table = past.table
    if not table.now.copies:
        return
    flag = Flag(
        extra([row_hash(table.fields)], [table.columns[0].text]),
        None,
        past.then.copies if past.then else None,
    )
    if found := past.excesses([flag], "exact copies")[0]:
        key = keys[0] if keys else table.columns
        broken = [rules.unique(table.node, [field.column for field in key], _basis(past))]
        yield _change(
            past, found, "duplicates", f"{table.label} holds exact copies of rows", table.columns, broken
        )


def _shared_key(past: Past, key: tuple[Field, ...]) -> Iterator[Change]:
    """Rows that differ, so that exact copies are not told twice. A model may even out a text's case."""
    table, end = past.table, past.table.snapshot_column("dbt_valid_to")
    names = [field.column for field in key if field != end]
    filled = [tree("{} IS NOT NULL", field.sql) for field in key if field != end]
    ways = {"": [field.sql for field in key]}
    if len(key) == 1 and key[0].type == "VARCHAR" and key[0].column.lower() in past.read:
        ways[", ignoring case and padding"] = [tree("lower(trim({}))", key[0].sql)]
    elif len(key) == 1 and table.now.repeats(key[0].key) <= table.now.copies:
        return
    whole, before = row_hash(table.fields), 0 if _was_unique(past, key) else None
    order = [*(field.sql for field in (table.counter, *table.times) if field), whole]
    for how, same in ways.items():
        unlike = (
            [tree("min({0}) OVER (PARTITION BY {1}) <> max({0}) OVER (PARTITION BY {1})", whole, same)]
            if table.now.copies
            else []
        )
        flag = all_of([*filled, *unlike, extra(same, order)])
        if not (found := past.excesses([Flag(flag, None, None if how else before)], "repeated keys")[0]):
            continue
        others = {field.column: field.sql for field in table.columns if how or field not in key}
        picked, rows = all_of([*filled, unless_healthy(past)]), table.source
        if table.is_large:  # Counting each column's values for every key is slow, and few keys repeat.
            several = named(tree("count(*) OVER (PARTITION BY {}) > 1", same), "rootcase_shared")
            rows = tree(
                "SELECT * FROM {} AS t WHERE rootcase_shared",
                table.select([exp.Star(), several], among=[picked]),
            )
        differing = differences(table.ask, rows, text_key(same), others, picked)
        what = "current rows" if end else "rows"
        claim = (
            f"{table.label} has several {what} for one {', '.join(names)}{how}, which differ in "
            f"{listed(differing, 6)}"
        )
        rule = rules.unique(table.node, names, _basis(past))
        if how or end:
            several = tree("count(*) OVER (PARTITION BY {}) > 1", same)
            sql = render(
                tree("SELECT * FROM {} AS t WHERE {} QUALIFY {}", table.source, all_of(filled), several)
            )
            rule = rules.custom(
                table.node,
                f"{table.label} has one {what[:-1]} for each {', '.join(names)}{how}",
                sql,
                _basis(past),
                names,
            )
        change = _change(past, found, "conflicting_rows", claim, key, [rule])
        change.next_step = (
            f"Ask the owner of {table.label} which of the rows is right. Nothing in the data says."
        )
        if not (how or end) and table.own_id and table.own_id.column in differing:
            change.detail = Detail.OUTLIERS  # Each has its own id, so a join may be what has to learn.
        change.keys = frozenset((table.id, name.lower()) for name in names)
        change.facts["differing"] = "\n".join(differing)
        yield change
        return


def unless_healthy(past: Past) -> Expr:
    return tree("NOT coalesce({}, FALSE)", past.healthy()) if past.table.fingerprints else TRUE


def stamps(past: Past) -> list[Field]:
    """The times that a loader may have written: the latest of several, if the check does not depend on it."""
    table = past.table
    times = [f for f in table.times if f.plain and not table.stats(f).nulls and table.stats(f).quantiles]
    latest = max(times, key=lambda field: sum(table.stats(field).quantiles), default=None)
    return [latest] if latest and len(times) > 1 and latest.column.lower() not in past.read else []


def _stretch(past: Past) -> tuple[int, int] | None:
    """In a large table, the times between which any twin of the slice's rows must lie."""
    return span_of(past.table, past.slice) if past.slice is not None else None


def _may_have_new_twins(past: Past, same: list[Expr]) -> bool:
    """Spares sorting a large table, where the slice's time has no twins, or the time before it many."""
    table, stretch = past.table, _stretch(past)
    if stretch is None or table.clock is None:
        return True
    axis = table.axis(table.clock)
    (start, end), cells = stretch, [tree("count(*)"), tree("count(*) - count(DISTINCT {})", same)]
    (_, twins), (rows, usual) = for_each(
        lambda each: table.aggregate(cells, f"twins in {table.label}", axis.within(*each).sql),
        (stretch, (start - max(end - start, DAY), start)),
    )
    return bool(twins and usual <= NEARLY_UNIQUE * rows)


def _new_ids(past: Past) -> Iterator[Change]:
    table, own = past.table, past.table.own_id
    if own is None or table.node.kind == "snapshot" or len(table.columns) < 2 or table.now.rows < MIN_SAMPLE:
        return
    for stamped in dict.fromkeys(((), tuple(stamps(past)))):
        content = [field for field in table.columns if field != own and field not in stamped]
        same = [row_hash(content)]
        if table.clock in content and not _may_have_new_twins(past, same):
            continue
        several = tree("min({0}) OVER (PARTITION BY {1}) <> max({0}) OVER (PARTITION BY {1})", own.text, same)
        order = [
            *(field.sql for field in stamped),
            own.sql if own.integer else tree("length({})", own.text),
            own.text,
        ]
        found = past.excesses([Flag(all_of([several, extra(same, order)]))], "rows sent again under new ids")[
            0
        ]
        if (
            found
            and found.history.strength > Strength.CHRONIC
            and found.before <= NEARLY_UNIQUE * table.now.rows
        ):
            but = listed([field.column for field in (own, *stamped)])
            broken = (
                []
                if found.before
                else [rules.unique(table.node, [field.column for field in content], _basis(past))]
            )
            yield _change(
                past,
                found,
                "duplicates",
                f"{table.label} has rows that repeat another in all but {but}",
                content,
                broken,
            )
            return
