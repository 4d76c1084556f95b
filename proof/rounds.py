"""The kinds of fault, in the order in which they are looked for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rootcase.proof.hypothesis import Hypothesis
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.kinds import (
    category,
    clock,
    code_change,
    drift,
    duplicates,
    key_format,
    learned,
    nulls,
    orphans,
    out_of_range,
    outgrown,
    overlap,
    playbook,
    resent,
    scale,
    schema,
    sign,
    text_format,
    volume,
)
from rootcase.proof.table import Table

InTable = Callable[[Inquiry, Table], Iterable[Hypothesis]]


@dataclass(frozen=True)
class Round:
    """Kinds of fault that are looked for together: in each table, and in the project as a whole."""

    in_tables: tuple[InTable, ...]
    in_project: tuple[Callable[[Inquiry], Iterable[Hypothesis]], ...]


# The cheapest come first. Once data that is known to be new proves every check, the rest are skipped.
ROUNDS = (
    Round(
        (schema.propose, duplicates.propose, nulls.propose, category.propose),
        (playbook.propose, code_change.propose, drift.incremental),
    ),
    Round(
        (key_format.propose, text_format.propose, overlap.propose, sign.propose, scale.propose),
        (drift.stale_tables,),
    ),
    Round((resent.propose, clock.propose), ()),
    Round(
        (orphans.propose, volume.propose, out_of_range.propose, scale.behind_failures, learned.propose),
        (outgrown.propose, outgrown.added),
    ),
)
