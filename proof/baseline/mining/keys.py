"""Candidate keys, near-keys and compound keys."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from rootcase.proof.baseline.mining.sample import MIN_ROWS, NEAR, Sample
from rootcase.proof.baseline.records import Learned
from rootcase.proof.invariants import rules
from rootcase.proof.tables.fields import Field
from rootcase.warehouse.sql.tree import all_of, tree, unless

MAX_KEY_COLUMNS = 5
MIN_COLLISIONS = 20
"""Two columns that would repeat less often than this by chance are not shown to be a key."""


def single(sample: Sample) -> Iterator[Learned]:
    table = sample.table
    looked_up = {edge.near.fields for edge in sample.edges if edge.in_sql}
    for field in sample.ids:
        # A snapshot's business key is unique only until some row changes.
        if table.node.kind == "snapshot" and field.column.lower() != "dbt_scd_id":
            continue
        filled, repeats = sample.filled(field), table.now.repeats(field.key)
        # In a small table, the SQL that joins to the table's own id is the support.
        joined_to = field.key in table.now.own_ids and (field,) in looked_up and filled > 1
        counted_exactly = field.integer or table.stats(field).formats is not None
        if counted_exactly and (filled >= MIN_ROWS or joined_to) and repeats <= NEAR * filled:
            yield _near_key(sample, field) if repeats else _key(sample, [field])


def compound(sample: Sample) -> Iterator[Learned]:
    table, rows = sample.table, sample.table.now.rows
    if rows < MIN_ROWS or any(table.now.repeats(field.key) <= NEAR * rows for field in sample.ids):
        return
    others = [f for f in sample.columns if f not in sample.ids and (f.type == "DATE" or f.integer)]
    parts = [f for f in (*sample.ids, *others) if table.stats(f).distinct > 1][:MAX_KEY_COLUMNS]
    for first, second in combinations(parts, 2):
        room = table.stats(first).distinct * table.stats(second).distinct
        if rows <= room <= rows**2 / (2 * MIN_COLLISIONS):
            yield _key(sample, [first, second])


def _key(sample: Sample, fields: Sequence[Field]) -> Learned:
    columns = [field.column for field in fields]
    rule = rules.unique(sample.table.node, columns, "learned")
    return Learned(shape="key", subject=",".join(columns), invariant=rule)


def _near_key(sample: Sample, field: Field) -> Learned:
    """Repeats that stopped long ago are tolerated as they are. Those that go on will outgrow any count."""
    key, table = _key(sample, [field]), sample.table
    shared = tree("{0} IS NOT NULL AND count(*) OVER (PARTITION BY {0}) > 1", field.sql)
    rows, later = table.count(
        [shared, all_of([shared, unless(sample.earlier)])], f"the repeats of {table.name(field)}"
    )
    key.invariant.tolerated = 2 * rows + 10 if later else rows
    key.promotable = not later
    return key
