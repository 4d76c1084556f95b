"""The investigator's read-only tools. They know no Temporal, and what they return may leave the warehouse."""

from typing import Any

from rootcase.activities.intake.warehouses import promotions_on
from rootcase.activities.privacy.guardrail import UNKNOWN_MARKS, storable
from rootcase.cases.models.finding import Check, Finding
from rootcase.cases.models.investigator import Conjecture
from rootcase.cases.scrub import each_text
from rootcase.cases.store import Store
from rootcase.connectors.datahub import open_catalog
from rootcase.errors import TransientError, UserError
from rootcase.proof import proposed
from rootcase.proof.baseline.records import Baseline
from rootcase.proof.code.history import find_changes, shown
from rootcase.proof.inquiry import Inquiry
from rootcase.proof.invariants.playbooks import load_playbooks
from rootcase.proof.tables.disclosure import fields_of, hold_literals, withholds
from rootcase.warehouse.connection import QueryError, to_scalar
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.lineage.graph import ColumnRef
from rootcase.warehouse.privacy.comments import without_comments
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql import untrusted
from rootcase.warehouse.sql.untrusted import Readable, Refused

MAX_LISTED = 40
MAX_COLUMNS = 150
MAX_CODE = 3000
MAX_DOCUMENTS = 3

Json = dict[str, Any]


class Tools:
    """For some failing checks, while a session is open. Each tool raises `Refused` with its reason."""

    def __init__(self, session: Session, store: Store, checks: list[Check]) -> None:
        self._session = session
        self._store = store
        self._checks = checks
        self._nodes = session.project.nodes

    def lineage(self, asset: str) -> Json:
        """An asset or a test: its SQL, its neighbours, and the columns of sources and seeds that it reads."""
        node, lineage = self._node(asset), self._session.lineage
        reads = lineage.reads(lineage.of(node.id)) if node.parents else {}
        sql = without_comments(node.sql or "", self._session.project.dialect)
        hold_literals(self._session, node.sql or "", node)
        origins = [each for each in reads if self._nodes[each].kind in ("source", "seed")]
        return self._masked(
            {
                "asset": node.id,
                "parents": list(node.parents)[:MAX_LISTED],
                "children": self._session.project.children[node.id][:MAX_LISTED],
                "origins": {each: sorted(reads[each]) for each in origins[:MAX_LISTED]},
                "sql": self._session.pii.mask_diff(sql)[:MAX_CODE],
            }
        )

    def schema(self, asset: str) -> Json:
        node = self._node(asset)
        private = self._readable(node.id).columns
        columns = [
            {
                "name": name,
                "type": kind.partition("(")[0] if private[name] else kind,
                "personal": private[name],
            }
            for name, kind in self._columns(node).items()
        ]
        return self._masked({"asset": node.id, "table": node.label, "columns": columns[:MAX_COLUMNS]})

    def code_changes(self) -> Json:
        """The edits upstream of the checks, since the healthy build or in git."""
        inquiry = Inquiry(self._session, self._checks, [], Baseline.of(self._store, self._session))
        changes = []
        for change in find_changes(inquiry, [node for node in inquiry.path if node.kind != "source"]):
            # A seed's diff is rows. Earlier code is not compiled here, so its PII literals are not known.
            code, in_model = " ".join(change.shown).lower(), change.key[0] == "source"
            personal = any(name in code or not in_model for name in self._session.pii.names)
            withheld = personal or change.path.endswith(".csv")
            diff = "withheld" if withheld else shown(inquiry, change).diff[:MAX_CODE]
            changes.append({"path": change.path, "compared_with": change.compared_with, "diff": diff})
        return self._masked({"changes": changes[:MAX_DOCUMENTS]})

    def post_mortems(self, text: str) -> Json:
        from rootcase.connectors.datahub.postmortems.documents import search

        try:
            found = search(open_catalog(self._session.settings, self._store), text=text, limit=MAX_DOCUMENTS)
        except (UserError, TransientError):
            raise Refused("The catalog could not be read.") from None
        documents = [each.model_dump(mode="json") for each in found]
        return self._masked({"post_mortems": each_text(documents, lambda part: part[: MAX_CODE // 2])})

    def aggregate(self, sql: str) -> Json:
        """One confined SELECT. Tables go by their labels: `raw.orders` for a source, `orders` for a model."""
        try:
            found = self._session.warehouse.query(
                untrusted.aggregate(sql, self._readable), "a proposed aggregate"
            )
        except QueryError as error:
            raise Refused(error.message.splitlines()[0]) from None
        rows = [[to_scalar(cell) for cell in row] for row in found.rows[: untrusted.MAX_ROWS]]
        return self._masked({"columns": found.columns, "rows": rows, "cut": len(found.rows) > len(rows)})

    def test_hypothesis(self, conjecture: Conjecture) -> Finding:
        """The engine's finding for the checks that it explains. Nothing is stored."""
        session = self._session
        self._require_marks()
        declared = load_playbooks(session.project, session.warehouse.columns)
        declared += [
            promotion.invariant
            for promotion in promotions_on(self._store, session.project, session.target.warehouse)
        ]
        named = conjecture.model_copy(update={"asset": self._node(conjecture.asset).id})
        checks = [c for c in self._checks if c.kind != "freshness" and (c.invariant or c.id in self._nodes)]
        return storable(
            proposed.grade(session, checks, declared, Baseline.of(self._store, session), named), session
        )

    def _node(self, name: str) -> Node:
        wanted = name.strip().lower()
        found = [node for node in self._nodes.values() if wanted in (node.id.lower(), node.label.lower())]
        found = found or [
            node
            for node in self._nodes.values()
            if (at := node.relation)
            and f".{at.database}.{at.schema}.{at.name}".lower().endswith(f".{wanted}")
        ]
        if len(found) != 1:
            raise Refused(f"The project has {'several assets' if found else 'no asset'} {name[:80]!r}.")
        return found[0]

    def _columns(self, node: Node) -> dict[str, str]:
        if not (node.relation and (columns := self._session.warehouse.columns(node.relation))):
            raise Refused(f"{node.label} is not stored in the warehouse.")
        return columns

    def _readable(self, name: str) -> Readable:
        self._require_marks()
        node, session = self._node(name), self._session
        columns = self._columns(node)
        source = node.relation.sql if node.relation else ""
        try:
            fields = fields_of(session, node)
        except QueryError as error:
            raise Refused(f"{node.label} could not be read: {error.message.splitlines()[0]}") from None
        private = {field.column for field in fields if field.private}
        private |= {name for name in columns if withholds(session, ColumnRef(node.id, name.lower()))}
        return Readable(source, {column: column in private for column in columns})

    def _require_marks(self) -> None:
        if not self._session.pii.known:
            raise Refused(f"{UNKNOWN_MARKS}, so any column may be personal data.")

    def _masked(self, answer: Json) -> Json:
        self._require_marks()
        return dict(each_text(answer, self._session.pii.mask_sql))
