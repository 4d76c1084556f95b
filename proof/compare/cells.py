"""Single cells that are unlike any healthy one: nulls, new values, and text that is written in a new way."""

from collections.abc import Callable, Iterator

from rootcase.cases.wording import listed
from rootcase.proof.change import Change, Detail, Strength
from rootcase.proof.compare.numbers import bounds
from rootcase.proof.compare.past import Excess, Flag, Past
from rootcase.proof.compare.scene import Scene
from rootcase.proof.invariants import rules
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.profile import format_of
from rootcase.warehouse.sql.text import literal
from rootcase.warehouse.sql.tree import FALSE, all_of, tree
from rootcase.warehouse.turns import for_each

MAX_NEW_VALUES = 10
FlagOf = Callable[[Past, Field], Flag | None]
ChangeOf = Callable[[Past, Field, Excess], Change]


def measure(scene: Scene, past: Past) -> Iterator[Change]:
    table = past.table

    def changes(what: str, flag_of: FlagOf, change_of: ChangeOf) -> Iterator[Change]:
        flags = {field: flag for field in past.fields if (flag := flag_of(past, field))}
        found = dict(zip(flags, past.excesses(list(flags.values()), what), strict=True))
        yield from (change_of(past, field, excess) for field, excess in found.items() if excess)
        if flags and past.then and not any(found.values()):
            names = listed(list(dict.fromkeys(field.label for field in flags)))
            reason = f"Measured against {past.words}, and none is found."
            scene.inquiry.rule_out(table.id, None, f"{what} in {table.label} ({names})", reason)

    kinds = (
        changes("new nulls", _null, _nulls),
        changes("new values", _unseen, _new_values),
        changes("new formats", _misformatted, _new_format),
        changes("stray keys", _stray, _stray_keys),
    )
    yield from (change for found in for_each(list, kinds) for change in found)


def _null(past: Past, field: Field) -> Flag | None:
    stats, before = past.table.stats(field), past.before(field)
    if field.parsed and (text := past.table.column(field.column)):
        was = past.before(text)
        unread = before.nulls - was.nulls if before and was else None
        return Flag(tree("{} IS NULL AND {} IS NOT NULL", field.sql, text.sql), text, unread)
    if past.recorded and (before is None or stats.nulls <= before.nulls):
        return None if before is None else Flag(FALSE)
    return (
        Flag(tree("{} IS NULL", field.sql), field, before.nulls if before else None) if stats.nulls else None
    )


def _nulls(past: Past, field: Field, found: Excess) -> Change:
    table = past.table
    if field.parsed and (text := table.column(field.column)):
        claim = f"{table.name(field)} has text that is no {field.family}"
        change = past.change(field, found, "format", claim, Detail.CELLS)
        change.subject = (text, field)
        return change
    claim = f"{table.name(field)} is null"
    if found.before:
        rose = found.history.strength > Strength.FAINT
        claim += " more often than it was" if rose else ", as it is in some healthy rows too"
    change = past.change(field, found, "nulls", claim, Detail.VOLUME if found.before else Detail.CELLS)
    if not found.before:
        flag = tree("{} IS NULL", field.sql)
        change.invariants = [
            rules.not_null(table.node, field.column, "learned" if past.recorded else "structural")
            if field.plain
            else rules.flagged(table.node, f"{table.name(field)} is filled", flag, "learned", [field.column])
        ]
    return change


def is_filler(value: str) -> bool:
    """Whether a text is what a system writes where it has no value."""
    return value.strip(" -?._").lower() in ("", "null", "none", "nan", "n/a")


def _unseen(past: Past, field: Field) -> Flag | None:
    before = past.before(field)
    if not (before and before.values and past.is_category(field)):
        return None
    if past.table.stats(field).values and not past.new_values(field):
        return Flag(FALSE, field, 0)
    return Flag(tree("{} NOT IN ({})", field.text, sorted(before.values)), field, 0)


def _new_values(past: Past, field: Field, found: Excess) -> Change:
    table, values, before = past.table, past.new_values(field), past.before(field)
    few = 0 < len(values) <= MAX_NEW_VALUES
    shown = listed([each if field.integer else literal(each) for each in values]) if few else ""
    what = f"the new value{'s' * (len(values) > 1)} {shown}" if few else "many values that it never had"
    change = past.change(field, found, "category", f"{table.name(field)} has {what}", Detail.NEW_VALUES)
    change.may_be_right = few and not all(map(is_filler, values))
    orphans = [all_of([found.flag, e.unmatched]) for e in table.parents if e.near.fields == (field,)]
    if orphans and not any(table.count(orphans, "new keys with no parent")):
        change.detail = Detail.DISTRIBUTION  # A lookup that gains a row is as ordinary as can be.
    if field.plain and before and before.values and field.family == "text":
        change.invariants = [
            rules.accepted_values(table.node, field.column, sorted(before.values), "learned")
        ]
    return change


def _misformatted(past: Past, field: Field) -> Flag | None:
    before, now = past.before(field), past.table.stats(field).formats
    if not (before and before.formats and now) or past.is_category(field):
        return None
    unseen = tree("{} NOT IN ({})", format_of(field.text), sorted(before.formats))
    filled = tree("{} IS NOT NULL", field.sql)
    return Flag(all_of([filled, unseen]) if now.keys() - before.formats.keys() else FALSE, field, 0)


def _new_format(past: Past, field: Field, found: Excess) -> Change:
    table = past.table
    claim = f"{table.name(field)} is written with another letter case, padding or punctuation than before"
    change = past.change(
        field, found, "key_format" if table.identifies(field) else "format", claim, Detail.NEW_VALUES
    )
    statement = f"{table.name(field)} keeps its letter case, padding and punctuation"
    change.invariants = [rules.flagged(table.node, statement, found.flag, "learned", [field.column])]
    return change


def _stray(past: Past, field: Field) -> Flag | None:
    """Ids count up, so only one below all the healthy ones, or far above them, is out of place."""
    ends = bounds(past, field) if field.plain and field.integer and past.table.identifies(field) else None
    if ends is None:
        return None
    now = past.table.stats(field)
    within = now.low is None or now.high is None or ends[0] <= now.low <= now.high <= ends[1]
    return Flag(FALSE if within else tree("{} NOT BETWEEN {} AND {}", field.sql, *ends), field, 0)


def _stray_keys(past: Past, field: Field, found: Excess) -> Change:
    table, before = past.table, past.before(field)
    least, most = table.aggregate(
        [tree(f"{each}({{}})", field.sql) for each in ("min", "max")],
        f"stray keys in {table.label}",
        found.flag,
    )
    told = f"is {least}" if least == most else f"runs from {least} to {most}"
    claim = (
        f"{table.name(field)} {told}, where {past.words} had {before and before.low} to "
        f"{before and before.high}"
    )
    return past.change(
        field, found, "out_of_range" if field == table.own_id else "bad_reference", claim, Detail.NEW_VALUES
    )
