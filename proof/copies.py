"""Tells the first of some rows that are alike from its copies."""

from dataclasses import dataclass
from functools import partial

from rootcase.proof.dimensions import HOUR, Region
from rootcase.proof.fields import Field
from rootcase.proof.hypothesis import Repair
from rootcase.proof.localise import Flag, Suspects, extent, suspects
from rootcase.proof.table import Table
from rootcase.proof.together import OneRow

AS_STORED = "rootcase_row"
_COPY = "t.rootcase_copy"


@dataclass(frozen=True)
class Copies:
    table: Table
    same: tuple[Field, ...]
    order: str = AS_STORED
    needs_key: bool = False
    """Rows with a null in `same` are then no copies of each other."""
    soon: Field | None = None
    """A time in which a copy must follow the row before it within the hour."""
    folded: bool = False
    """Texts are then alike whatever their letter case and padding."""

    @property
    def compared(self) -> str:
        return ", ".join(
            f"lower(trim({field.text}))" if self.folded and field.family == "text" else field.sql
            for field in self.same
        )

    @property
    def _is_copy(self) -> str:
        window = f"OVER (PARTITION BY {self.compared} ORDER BY {self.order})"
        test = f"row_number() {window} > 1"
        if self.soon:
            test = f"abs({self.soon.position} - lag({self.soon.position}) {window}) <= {HOUR}"
        if self.needs_key:
            test += "".join(f" AND {field.sql} IS NOT NULL" for field in self.same)
        return test

    def _marked(self, rows: str) -> str:
        return (
            f"(SELECT * EXCLUDE ({AS_STORED}), {self._is_copy} AS rootcase_copy "
            f"FROM (SELECT *, row_number() OVER () AS {AS_STORED} FROM {rows}) AS t)"
        )

    def count(self) -> int:
        sql = OneRow(f"SELECT count(*) FROM {self._marked(self.table.source)} AS t WHERE {_COPY}")
        return int(self.table.ask(sql, f"repeated keys in {self.table.label}").value)

    def suspects(self, before: int | None, rows: int | None = None) -> Suspects | None:
        return suspects(self.table, Flag(_COPY, before, rows=rows), self._marked(self.table.source))

    def removal(self, undoes: str, region: Region) -> Repair:
        flag = (Region(_COPY) & region).sql

        def rewrite(rows: str) -> str:
            return (
                f"SELECT * EXCLUDE (rootcase_copy) FROM {self._marked(rows)} AS t WHERE ({flag}) IS NOT TRUE"
            )

        measured = partial(extent, self.table, flag, self._marked(self.table.source))
        exact = not self.folded and self.same == tuple(field for field in self.table.fields if field.plain)
        facts = {
            "copy": self._is_copy,
            "alike": "" if exact else ", ".join(field.label for field in self.same),
            "where": region.sql,
        }
        return Repair(undoes, {self.table.id: rewrite}, extent=measured, facts=facts)
