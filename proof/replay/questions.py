"""Asks several things of the same replayed models, which are then computed once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from rootcase.proof.tables.fields import Ask
from rootcase.warehouse.connection import QueryError
from rootcase.warehouse.sql.tree import Expr, cast, column, numbered, stacked, tree, with_ctes
from rootcase.warehouse.turns import for_each

Ctes = Sequence[tuple[str, Expr]]
Texts = list[tuple[str | None, ...]]
MAX_TOGETHER = 200


@dataclass(eq=False)
class Question:
    cells: Sequence[object]
    source: Expr
    """What the cells are selected from, as `t`."""
    ctes: Ctes = ()
    """Its own, which others may share."""
    answer: Texts | QueryError = field(default_factory=list)


def answer(ask: Ask, models: Ctes, questions: Sequence[Question], purpose: str, *, shared: bool) -> None:
    """Gives each its answer, as text. Without `shared` CTEs, a statement for them all would save nothing."""
    size = MAX_TOGETHER if shared else 1
    groups = (questions[start : start + size] for start in range(0, len(questions), size))
    for_each(partial(_answer, ask, models, purpose), groups)


def _answer(ask: Ask, models: Ctes, purpose: str, questions: Sequence[Question]) -> None:
    width = max(len(each.cells) for each in questions)

    def select(number: int, question: Question) -> Expr:
        cells = [column(f"c{index}") for index in range(len(question.cells))]
        texts = [cast(cell, "VARCHAR") for cell in (*cells, *[None] * (width - len(cells)))]
        rows = tree("SELECT {} FROM {} AS t", numbered(question.cells), question.source)
        return tree("SELECT {} FROM {} AS t", numbered([number, *texts], "a"), rows)

    own = dict(cte for each in questions for cte in each.ctes)
    query = with_ctes(stacked([select(*each) for each in enumerate(questions)]), [*models, *own.items()])
    try:
        rows = ask(query, purpose).rows
    except QueryError as error:
        if len(questions) == 1:
            questions[0].answer = error
        else:
            half = len(questions) // 2
            for_each(partial(_answer, ask, models, purpose), (questions[:half], questions[half:]))
        return
    for number, question in enumerate(questions):
        question.answer = [row[1 : 1 + len(question.cells)] for row in rows if row[0] == number]
