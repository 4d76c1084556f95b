"""Keeping the values of PII columns out of results, SQL text and error messages."""

import re
from collections.abc import Iterable, Sequence
from typing import Protocol

from rootcase.cases.scrub import MASK, scrub
from rootcase.cases.store.tables.pii_marks import CatalogMarks
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.lineage.graph import ColumnRef, NodeLineage
from rootcase.warehouse.lineage.tracer import Lineage
from rootcase.warehouse.privacy.marks import Marks
from rootcase.warehouse.privacy.redaction import Literals, compared_strings, mask_unrun, redact_error

__all__ = ["MASK", "Masker", "Pii"]

_HAS_LITERAL = re.compile(r"['$]|(?<![\w\"])\d")


class Masker(Protocol):
    known: bool

    def mask_sql(self, text: str) -> str: ...

    def mask_error(self, text: str) -> str: ...


class Pii:
    """A project's PII columns, resolved when it is made."""

    def __init__(
        self, project: Project, lineage: Lineage, tags: Iterable[str], catalog: CatalogMarks | None = None
    ) -> None:
        self.known = catalog is None or catalog.known
        """False while any column may be marked in the catalog, so that no value is kept."""
        self._lineage = lineage
        self._marks = Marks(project, lineage, tags, catalog)
        self._literals = Literals()
        for child in sorted({child for asset in self._marks.columns for child in project.children[asset]}):
            self._hold_node(project.nodes[child])

    @property
    def names(self) -> set[str]:
        """Of every PII column, in lower case."""
        return {name for columns in self._marks.columns.values() for name in columns}

    def covers(self, asset: str, column: str) -> bool:
        return self._marks.covers(ColumnRef(asset, column.lower()))

    @property
    def columns(self) -> dict[str, list[str]]:
        """The PII columns of each asset."""
        return {asset: sorted(names) for asset, names in self._marks.columns.items()}

    def stance(self, asset: str, column: str) -> bool | None:
        """True for PII, False for a column that a mark releases, and None where its contents must tell."""
        if self.covers(asset, column):
            return True
        return False if self._marks.releases(ColumnRef(asset, column.lower())) else None

    def hold(self, values: Iterable[str], column: str) -> None:
        self._literals.hold(values, column)

    def output_columns(self, lineage: NodeLineage, names: Sequence[str] = ()) -> set[str]:
        """The PII columns of a traced SELECT, in lower case.

        Pass the result's own column `names` whenever there is a result. The SQL alone cannot name
        every column: not one with no alias, a pivot's, nor any of an untraceable statement. With
        no `names`, "*" stands for such columns.
        """
        fed = [self._marks.feeds(derivation) for derivation in lineage.columns.values()]
        found = {name for name, is_pii in zip(lineage.columns, fed, strict=True) if is_pii}
        names = [name.lower() for name in names]
        if self._marks.hides_unlisted(lineage):
            return found | {name for name in names or ["*"] if name not in lineage.columns}
        if len(names) == len(fed):
            found |= {name for name, is_pii in zip(names, fed, strict=True) if is_pii}
        elif found:
            found |= {name for name in names if name not in lineage.columns}
        return found

    def hold_literals(self, sql: str) -> None:
        """From now on, also mask what this SQL compares with PII columns. Call it before running the SQL."""
        if self._marks.columns:
            self._hold(sql, self._lineage.of_sql(sql))

    def mask_sql(self, text: str) -> str:
        """SQL, or a diff of source files, without the literals that are compared with PII columns."""
        return scrub(self._literals.mask(text))

    def mask_diff(self, text: str) -> str:
        """As `mask_sql`, and also in the code that never ran: comments, and branches that Jinja left out."""
        return mask_unrun(self.mask_sql(text), self.names)

    def mask_error(self, text: str) -> str:
        """A message from DuckDB or dbt. It does not say which column a value is from, so all values go."""
        return self.mask_sql(redact_error(text))

    def _hold_node(self, node: Node) -> None:
        test = node.test
        if (
            test
            and test.attached_to
            and test.column
            and self.covers(test.attached_to, test.column.strip('"'))
        ):
            values = test.arguments.get("values")
            if isinstance(values, list):
                self._literals.hold(map(str, values), test.column)
        code = node.sql or node.source_code
        if _HAS_LITERAL.search(code):
            self._hold(code, self._lineage.of(node.id))

    def _hold(self, sql: str, lineage: NodeLineage) -> None:
        if lineage.problem and self._marks.hides_unlisted(lineage):
            self._literals.hold(compared_strings(sql))
        for ref, constants in lineage.literals.items():
            if self._marks.covers(ref):
                self._literals.hold(constants, ref.column)
