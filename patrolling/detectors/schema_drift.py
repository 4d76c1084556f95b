"""A column that a model depends on, at any depth, and that is gone or holds another kind of value."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import SequenceMatcher

from rootcase.cases.models.alarm import Alarm, Reach, Severity, Unchecked
from rootcase.cases.models.finding import Invariant
from rootcase.patrolling.facts import Column, Estate, Schema, Typed, schema_at
from rootcase.proof.invariants import rules
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.text import literal

ALIKE = 0.6
VERY_ALIKE = 0.75
"""With no history, the name is all that there is to go by."""

_WIDENINGS = {("integer", "fraction"), ("date", "time")}
_NUMBER = "U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DECIMAL.*|DOUBLE|FLOAT"
_WAREHOUSE_TYPES = {
    "integer": r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|DECIMAL\(\d+,0\)",
    "fraction": r"DECIMAL\(\d+,[1-9]\d*\)|DOUBLE|FLOAT",
    "number": _NUMBER,
    "text": "VARCHAR|UUID|ENUM.*",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "time": "TIME.*",
}


@dataclass(frozen=True)
class Change:
    was: Typed
    since: datetime | None = None
    """None when no known version of the schema has the column."""
    now: Typed | None = None
    """Set when it was retyped."""
    heir: str | None = None
    inferred: bool = False
    """Only what the model declares shows it: no version of the schema does, and no lineage."""


def of_models(estate: Estate) -> Iterator[Alarm | Unchecked]:
    breaks: dict[Column, tuple[Change, list[Reach]]] = {}
    named = {
        each for column, found in estate.inputs.items() if column not in estate.guessed for each in found
    }
    named |= {column for column, needs in estate.needs.items() if any(n.basis == "lineage" for _, n in needs)}
    for asset in sorted({asset for asset, _ in estate.inputs}.intersection(estate.tables)):
        if not estate.schemas[asset]:
            reason = f"The catalog has no schema for {estate.name(asset)}."
            yield Unchecked(detector="schema_drift", origin=asset, reason=reason)
    for column in sorted(column for column in estate.inputs if estate.schemas[column[0]]):
        if not estate.ever_had(column):
            # Feast names a key after its entity, `driver`, and not after its column, `driver_id`.
            read = any(not need.is_key for _, need in estate.needs.get(column, ()))
            if column in named or (read and _should_be_there(estate, column)):
                heir = _lookalike(estate, column)
                gone = Change(Typed(column[1], "", ""), heir=heir, inferred=not (heir or column in named))
                breaks[column] = gone, estate.reach_of_column(column)
            elif read and not any(estate.ever_had(each) for each in estate.inputs[column]):
                yield _unchecked(estate, column, "is in no known schema, so its feature may be computed")
        elif change := _lost(estate, column):
            breaks[column] = change, estate.reach_of_column(column)
        elif retyped := _retyped(estate, column):
            breaks[column] = retyped

    relied_on = _relied_on(estate, breaks)
    above = {column: set(estate.above([column])) & relied_on for column in relied_on}
    for column in sorted(relied_on):
        # A change is inherited by the tables below it. In a cycle, the first column stands for the rest.
        higher = [
            other
            for other in above[column]
            if (column not in above[other] or other < column)
            and bool(breaks[other][0].now) == bool(breaks[column][0].now)
        ]
        if higher:
            yield _unchecked(estate, column, f"changed with {estate.name(min(higher)[0])}, which is reported")
        else:
            yield _alarm(estate, column, *breaks[column])


def invariant(alarm: Alarm, node: Node) -> Invariant | None:
    """The column is there, and of the kind that it was. None for a nested field or a table not stored."""
    if node.relation is None or alarm.column is None or "." in alarm.column:
        return None
    family, typed = str(alarm.figures.get("family", "")), ""
    statement = f"{node.label} has the column {alarm.column}"
    if alarm.kind == "retyped_column":
        if family not in _WAREHOUSE_TYPES:
            return None
        typed = f" AND regexp_full_match(column_type, {literal(_WAREHOUSE_TYPES[family])})"
        statement += f", of a type like {alarm.figures['was']}"
    sql = (
        f"SELECT 1 AS missing WHERE NOT EXISTS (SELECT 1 FROM (DESCRIBE SELECT * FROM {node.relation.sql}) "
        f"WHERE lower(column_name) = {literal(alarm.column.lower())}{typed})"
    )
    return rules.custom(node, statement, sql, "structural", [alarm.column])


def _relied_on(estate: Estate, breaks: dict[Column, tuple[Change, list[Reach]]]) -> set[Column]:
    """A column that is followed by name alone does not count while another parent can still supply it."""
    sure = set(estate.needs)
    for column, inputs in estate.inputs.items():
        if column not in estate.guessed or column in breaks or inputs <= breaks.keys():
            sure |= inputs
    return sure & breaks.keys()


def _lost(estate: Estate, column: Column) -> Change | None:
    """Siblings are ingested at different times, and the one that was written later is believed."""
    asset, name = column
    held = [versions[-1].written for versions in estate.schemas[asset] if versions[-1].has(name)]
    for versions in estate.schemas[asset]:
        having = [index for index, version in enumerate(versions) if version.has(name)]
        if having and having[-1] < len(versions) - 1 and all(at <= versions[-1].written for at in held):
            before, after = versions[having[-1] : having[-1] + 2]
            was = before.columns.get(name, Typed(name, "", ""))
            return Change(was, after.written, heir=_heir(name, before, versions[-1]))
    return None


def _heir(name: str, before: Schema, now: Schema) -> str | None:
    """The new column that has most of the old one's name, or its kind and its place."""
    if name not in before.columns:
        return None
    gone = [each for each in before.columns if each not in now.columns]
    place, places = list(before.columns).index(name), list(now.columns)
    fits = {}
    for new in (each for each in places if each not in before.columns):
        likeness = _likeness(name, new)
        same_kind = not _differ(before.columns[name], now.columns[new])
        # Whatever is added lands in the last place, so that place shows nothing.
        same_place = places.index(new) == place < len(before.columns) - 1
        fitting = (same_kind and (same_place or likeness >= ALIKE)) or likeness >= VERY_ALIKE
        if fitting and all(_likeness(other, new) <= max(likeness, ALIKE) for other in gone):
            fits[new] = likeness
    return now.columns[max(fits, key=fits.__getitem__)].name if fits else None


def _lookalike(estate: Estate, column: Column) -> str | None:
    asset, name = column
    unread = {
        typed.name: _likeness(name, other)
        for versions in estate.schemas[asset]
        for other, typed in versions[-1].columns.items()
        # A feature whose name extends a column's, as `amount_log` does, is computed from it.
        if (asset, other) not in estate.inputs and other not in name
    }
    best = max(unread, key=unread.__getitem__, default=None)
    return best if best and unread[best] >= VERY_ALIKE else None


def _should_be_there(estate: Estate, column: Column) -> bool:
    """Whether most of the model's other features are plain columns, and this one does not look computed."""
    asset, name = column
    present = (other for versions in estate.schemas[asset] for other in versions[-1].columns)
    if any(other != "id" and f"_{other}_" in f"_{name}_" for other in present):
        return False
    for urn, _ in estate.needs[column]:
        needs = {need.column for need in estate.models[urn].needs if not need.is_key} - {column}
        known = [each for each in needs if estate.schemas[each[0]]]
        others = [each for each in known if each[0] == asset] or known
        if 2 * sum(map(estate.ever_had, others)) > len(others):
            return True
    return False


def _retyped(estate: Estate, column: Column) -> tuple[Change, list[Reach]] | None:
    """Only the models that were trained on the earlier type are threatened."""
    asset, name = column
    declared = {urn: need.declared for urn, need in estate.needs.get(column, ()) if need.declared}
    for every in estate.schemas[asset]:
        versions = [each for each in every if name in each.columns and each.columns[name].family]
        now = versions[-1].columns[name] if versions else None
        other = [index for index, each in enumerate(versions) if now and _differ(each.columns[name], now)]
        if now is None or not (other or any(_clash(each, now) for each in declared.values())):
            continue
        reached = estate.reach_of_column(column)
        # A column that changes to what one model declares is being mended, for the others too.
        usual = next(iter(declared.values()), None) if other else None
        then = {
            r.model: _trained_as(
                versions, name, estate.models[r.model].trained_at, declared.get(r.model, usual)
            )
            for r in reached
        }
        if threatened := [reach for reach in reached if _differ(then[reach.model], now)]:
            since = versions[other[-1] + 1].written if other else None
            return Change(then[threatened[0].model], since, now, inferred=not other), threatened
    return None


def _trained_as(versions: list[Schema], name: str, at: datetime | None, declared: Typed | None) -> Typed:
    """The model's own word counts where the catalog first saw the table after training."""
    schema = schema_at(versions, at)
    typed = schema.columns[name]
    # A schema that is all text, as a CSV file's is, tells nothing of types.
    untyped = len(schema.columns) > 2 and all(each.family == "text" for each in schema.columns.values())
    if declared and _clash(declared, typed) and not untyped and not (at and schema.written <= at):
        return replace(declared, name=typed.name)
    return typed


def _clash(declared: Typed, typed: Typed) -> bool:
    """Feature stores and data frames blur every other difference."""
    families = {declared.family, typed.family}
    return "text" in families and bool(families & {"integer", "fraction", "number"})


def _differ(one: Typed, other: Typed) -> bool:
    families = {one.family, other.family}
    vague = "" in families or families in ({"number", "integer"}, {"number", "fraction"})
    return len(families) == 2 and not vague


def _likeness(one: str, other: str) -> float:
    words, others = set(one.split("_")), set(other.split("_"))
    contained = words <= others or others <= words
    return max(SequenceMatcher(None, one, other).ratio(), ALIKE * contained)


def _unchecked(estate: Estate, column: Column, why: str) -> Unchecked:
    reason = f"{estate.name(column[0])}.{column[1]} {why}."
    return Unchecked(detector="schema_drift", origin=column[0], column=column[1], reason=reason)


def _alarm(estate: Estate, column: Column, change: Change, reached: list[Reach]) -> Alarm:
    table, was, now, heir = estate.name(column[0]), change.was, change.now, change.heir
    severity: Severity = "critical" if change.since else "high"
    if now:
        kind, what = "retyped_column", f"was {was.native} and is now {now.native}"
        if change.inferred:
            what = f"is {now.native}, but {reached[0].name} takes it as {was.family} ({was.native})"
        step = f"Cast {was.name} where {table} is first read, restore its type, or retrain on the new one."
        severity = "low" if (was.family, now.family) in _WIDENINGS else "high"
    elif heir:
        kind, what = "renamed_column", f"is gone, and was probably renamed to {heir}"
        step = f"Read {heir} as {was.name} where {table} is first read, or restore the old name."
    else:
        kind, what = "dropped_column", "is gone"
        step = f"Restore {was.name} in {table}, or retrain without it."
    doubt = f" The catalog keeps no version of the schema that has {'that type' if now else 'it'}."
    return Alarm(
        detector="schema_drift",
        origin=column[0],
        column=was.name,
        kind=kind,
        summary=f"{table}.{was.name} {what}.{'' if change.since else doubt}",
        next_step=step,
        severity="medium" if change.inferred else severity,
        models=reached,
        renamed_to=heir,
        since=change.since,
        figures={"was": was.native, "now": now.native, "family": was.family} if now else {},
    )
