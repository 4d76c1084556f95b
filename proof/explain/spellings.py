"""Text that is written in a new way: as a healthy value but for its case, in place of one that vanished, as a
partner's key but for its padding, or in the healthy format but for what one function takes away."""

import re
from collections.abc import Callable, Iterator

from rootcase.cases.wording import listed
from rootcase.proof.change import Change
from rootcase.proof.compare.past import NEARLY_ALL, Past
from rootcase.proof.explain.fit import Fit, accepted
from rootcase.proof.tables.fields import Field
from rootcase.proof.tables.locate import locate
from rootcase.proof.tables.profile import format_of
from rootcase.proof.tables.statistics import ERROR_RATE, unusually_many
from rootcase.warehouse.sql.text import literal
from rootcase.warehouse.sql.tree import Expr, all_of, lookup, tree, unless

RANK = 70
MIN_OTHERS = 5
"""Rows of other values that must go on as before, to show that not all were overwritten."""
_FOLDS: tuple[Callable[[Expr], Expr], ...] = (
    lambda text: tree("lower(trim({}))", text),
    lambda text: tree(
        "regexp_replace(regexp_replace(lower({}), {}, {}, 'g'), {}, '', 'g')",
        text,
        r"(^|[^0-9])0+([0-9])|\.0+$",
        r"\1\2",
        r"[^\pL\pN]",
    ),
    lambda text: tree("regexp_replace(trim({}), {}, '')", text, r"^[^0-9]*0*"),
)


def explain(change: Change) -> Change | None:
    past, flag = change.past, change.marked and change.marked.flag
    if not (past and flag) or change.kind not in ("category", "format", "key_format", "bad_reference"):
        return None
    field = change.subject[0]
    if not change.is_new and not _stands_out(past, field, flag):
        return None
    fits = (
        fit
        for way in (_healthy_spelling, _displaced, _partner_key, _healthy_format)
        for fit in way(past, field, flag)
    )
    return next((found for fit in fits if (found := accepted(change, fit))), None)


def _stands_out(past: Past, field: Field, flag: Expr) -> bool:
    """Whether no other row is written like these. With no history, only that shows them to be the odd
    ones."""
    look = tree("{} || CAST(length({}) AS TEXT)", format_of(field.text), field.text)
    others = tree("SELECT {} FROM {} AS t WHERE {}", look, past.table.source, unless(flag))
    rows, alike = past.table.count(
        [flag, all_of([flag, tree("{} IN ({})", look, others)])], "rows that are written alike"
    )
    return not alike and 2 * rows < past.table.now.rows


def _mapped(past: Past, field: Field, spellings: dict[str, str], witness: str) -> Fit:
    name, arms = past.table.name(field), " ".join(["WHEN {} THEN {}"] * len(spellings))
    value = tree(f"CASE {{}} {arms} END", field.text, *(each for pair in spellings.items() for each in pair))
    told = listed([f"{literal(new)} in place of {literal(old)}" for new, old in spellings.items()], 3)
    rows = tree("{} IN ({})", field.text, list(spellings))
    return Fit(
        "category",
        f"{name} has {told}",
        witness,
        f"with {field.label} spelled as before",
        {field: field.typed(value)},
        rows,
        f"Spell {name} as before",
    )


def _bare(text: str) -> str:
    """Signs such as those of `A+` and `A-` carry meaning, so only what separates words is dropped."""
    return re.sub(r"(?<=\w)[\s_-]+(?=[^\W\d])", "", text.strip().casefold())


def _healthy_spelling(past: Past, field: Field, flag: Expr) -> Iterator[Fit]:
    stats, new = past.before(field), past.new_values(field)
    alike = {
        each: [old for old in (stats and stats.values) or () if _bare(old) == _bare(each)] for each in new
    }
    if found := {each: olds[0] for each, olds in alike.items() if len(olds) == 1}:
        yield _mapped(
            past, field, found, "the healthy rows, which have the same value but for its case or spacing"
        )


def _displaced(past: Past, field: Field, flag: Expr) -> Iterator[Fit]:
    """One value is gone from just where the new one is, which has its share, while the others go on."""
    table, stats, new = past.table, past.before(field), past.new_values(field)
    if len(new) != 1 or not (stats and stats.values):
        return
    place = locate(table, flag, (field.label,))

    def counted(where: Expr) -> dict[str, int]:
        query = tree(
            "SELECT {0}, count(*) FROM {1} AS t WHERE {2} AND {0} IS NOT NULL GROUP BY 1",
            field.text,
            table.source,
            where,
        )
        return dict(table.ask(query, f"the values of {table.name(field)}").rows)

    since = (
        past.new_rows
        if past.new_rows
        and not table.count([all_of([flag, unless(past.new_rows.sql)])], "old rows among them")[0]
        else None
    )
    usual = (
        counted(all_of([past.healthy(field), place.segment.sql]))
        if place.segment.text and not past.altered(field)
        else None
    ) or stats.values
    for region in ([place.segment & since] if since else []) + [place.region]:
        now = counted(region.sql)
        rows, seen = sum(now.values()), now.get(new[0], 0)
        shares = {value: number / sum(usual.values()) for value, number in usual.items()}
        gone = [
            value
            for value, share in shares.items()
            if value not in now and (1 - share) ** rows < ERROR_RATE * 10
        ]
        if len(gone) == 1 and rows - seen >= MIN_OTHERS:
            share = shares[gone[0]]
            if not (unusually_many(seen, rows, share) or unusually_many(rows - seen, rows, 1 - share)):
                yield _mapped(
                    past,
                    field,
                    {new[0]: gone[0]},
                    f"the healthy rows: {literal(gone[0])} vanished from these rows, and the new "
                    "value has its share",
                )
                return


def _partner_key(past: Past, field: Field, flag: Expr) -> Iterator[Fit]:
    table = past.table
    for edge in (edge for edge in table.edges if edge.near.fields == (field,) and field.family == "text"):
        (theirs,), alone = edge.far.fields, all_of([flag, edge.unmatched])
        for fold in _FOLDS:
            only = tree("CASE WHEN min({0}) = max({0}) THEN min({0}) END", theirs.text)
            value = lookup(edge.far.table.source, [(fold(field.text), fold(theirs.text))], only)
            rows = all_of([alone, tree("{} IS NOT NULL", value)])
            unmatched, mended = table.count(
                [alone, rows], f"keys of {table.label} that match but for how they are written"
            )
            if 2 * mended > unmatched:
                claim = (
                    f"{table.name(field)} is no longer written as {edge.far.label} is, so the two do "
                    "not match"
                )
                yield Fit(
                    "key_format",
                    claim,
                    f"{edge.far.label}, which has the same keys",
                    f"with {field.label} written as there",
                    {field: field.typed(value)},
                    rows,
                )
                break


def _healthy_format(past: Past, field: Field, flag: Expr) -> Iterator[Fit]:
    """Only a function that loses nothing: lower case is put back only where no healthy text had a capital."""
    table, stats = past.table, past.before(field)
    if not (stats and stats.formats):
        return
    traits = "".join(stats.formats)
    ways = {"is padded": tree("trim({})", field.text)} if "P" not in traits else {}
    ways |= {"is in upper case": tree("lower({})", field.text)} if "A" not in traits else {}
    ways |= {"is in lower case": tree("upper({})", field.text)} if "a" not in traits else {}
    if any(
        each.label == field.label and each.family == "number" for each in table.fields
    ) or not traits.strip("9.-"):
        ways["has symbols around its number"] = tree(
            "regexp_replace({}, {}, '', 'g')", field.text, r"^[^0-9.,(-]+|[^0-9)-]+$"
        )
    mended = [
        all_of(
            [
                flag,
                tree("{} <> {} AND {} IN ({})", value, field.text, format_of(value), sorted(stats.formats)),
            ]
        )
        for value in ways.values()
    ]
    rows, *counts = table.count([flag, *mended], f"what restores the format of {table.name(field)}")
    for (words, value), where, number in zip(ways.items(), mended, counts, strict=True):
        if number >= NEARLY_ALL * rows and (not stats.values or "symbols" in words):
            kind = "key_format" if table.identifies(field) else "format"
            yield Fit(
                kind,
                f"{table.name(field)} {words}",
                "the format of the healthy rows",
                f"with {field.label} in its usual format",
                {field: field.typed(value)},
                where,
            )
