"""What differs between the two versions of a project, and which nodes each difference reaches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import yaml

from rootcase.proof.code.inputs import Variables, is_builtin, jinja_of, macros_of, tidy, var_names
from rootcase.proof.code.record import as_json, subject_of
from rootcase.proof.code.revision import PROJECT_FILE, path_of, spec_text
from rootcase.proof.code.text import same_sql
from rootcase.proof.replay.replayer import Replayer
from rootcase.warehouse.dbt.compile.files import file_within, posix
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql.template import Template

BUILDING = (
    *("materialized", "unique_key", "incremental_strategy", "on_schema_change", "full_refresh"),
    *("incremental_predicates", "merge_update_columns", "merge_exclude_columns", "pre-hook", "post-hook"),
    *("sql_header", "column_types", "delimiter", "strategy", "check_cols", "updated_at"),
)
"""The config that bears on a node's rows."""
VOLATILE = re.compile(r"run_started_at|modules\.datetime|invocation_id")


@dataclass(eq=False)
class Version:
    session: Session
    replayer: Replayer

    @property
    def project(self) -> Project:
        return self.session.project

    @cached_property
    def variables(self) -> Variables:
        return Variables(self.project)

    def next_run(self, node: Node) -> Template | None:
        return Template.of(node.sql, node, self.project) if node.sql else None

    def text(self, node: Node) -> str:
        """A large seed has none, so its bytes stand for it."""
        file = (
            None if node.source_code else file_within(self.project.root, posix(path_of(self.project, node)))
        )
        return str(hash(file.read_bytes())) if file and node.kind == "seed" else tidy(node.source_code)


@dataclass(frozen=True)
class Edit:
    kind: Literal["source", "macro", "var", "config"]
    asset: str
    path: str
    before: str
    after: str
    users: frozenset[str]
    """The nodes whose SQL, rows or verdict it may alter."""


def find_edits(base: Version, head: Version) -> list[Edit]:
    """A node whose edits leave its SQL as it was is no user of them."""
    users: dict[Edit, set[str]] = {}
    for node in (node for node in head.project.nodes.values() if node.kind != "exposure"):
        old = base.project.nodes.get(node.id)
        reasons = list(_reasons(base, old, head, node))
        alters = old is None or _alters(base, old, head, node, reasons)
        if alters and old and not reasons:  # As when a `ref()` now means another version.
            texts = (tidy(each.sql or "") for each in (old, node))
            reasons = [Edit("config", node.id, path_of(head.project, node), *texts, frozenset())]  # type: ignore[call-arg,arg-type]
        for edit in reasons:
            users.setdefault(edit, set()).update([node.id] if alters else [])
    return [Edit(e.kind, e.asset, e.path, e.before, e.after, frozenset(ids)) for e, ids in users.items()]


def edited_macros(base: Project, head: Project) -> list[str]:
    """Also those that no node calls."""
    was, now = (
        {each.id: tidy(each.source_code) for each in side.macros.values() if not is_builtin(side, each)}
        for side in (base, head)
    )
    return sorted(each for each in was.keys() | now.keys() if was.get(each) != now.get(each))


def with_macros(project: Project, hooks: object) -> str:
    """The hooks' text, and that of the macros that they call."""
    if not hooks:
        return ""
    names = set(re.findall(r"(\w+)\s*\(", str(hooks)))
    called = tuple(each for each in project.macros if each.rpartition(".")[2] in names)
    macros = macros_of(project, Node("", "model", "", macros=called))
    return "\n".join([str(hooks), *(tidy(each.source_code) for each in macros)])


def hooks_of(project: Project, node: Node | None) -> str:
    """What dbt runs beside the node's own SQL, which a replay does not."""
    names = ("pre-hook", "post-hook", "sql_header")
    return with_macros(project, [node.config[name] for name in names if node and node.config.get(name)])


def same_code(one: Template | None, other: Template | None) -> bool:
    """Wherever the assets that they read are stored."""

    def by_id(sql: Template) -> Template:
        return replace(sql, parts=tuple(p if isinstance(p, str) else f'"{p.asset}"' for p in sql.parts))

    return bool(one and other and same_sql(by_id(one), by_id(other)))


def predecessor(base: Project, head: Project, asset: str) -> str | None:
    """A generic test gets a new id when its arguments change."""
    if asset in base.nodes or asset not in head.nodes:
        return asset
    subject = subject_of(head.nodes[asset].test)
    gone = [
        n.id
        for n in base.nodes.values()
        if subject and subject_of(n.test) == subject and n.id not in head.nodes
    ]
    return gone[0] if len(gone) == 1 else None


def _reasons(base: Version, old: Node | None, head: Version, node: Node) -> Iterator[Edit]:
    def edit(
        kind: Literal["source", "macro", "var", "config"], asset: str, path: str, *texts: str
    ) -> Iterator[Edit]:
        yield from [Edit(kind, asset, path, texts[0], texts[1], frozenset())] if texts[0] != texts[1] else ()

    path = path_of(head.project, node)
    if old is None and (earlier := predecessor(base.project, head.project, node.id)):
        old = base.project.nodes[earlier]
    if not (node.test and node.test.generic):
        yield from edit("source", node.id, path, base.text(old) if old else "", head.text(node))
    yield from edit(
        "config",
        node.id,
        path,
        _config(old) if old else "",
        _config(node) if old or not node.source_code or node.test else "",
    )
    for macro in macros_of(head.project, node) if old else ():
        was = base.project.macros.get(macro.id)
        yield from edit(
            "macro",
            macro.id,
            path_of(head.project, macro),
            tidy(was.source_code) if was else "",
            tidy(macro.source_code),
        )
    for name in var_names(head.project, node) if old else ():
        values = (side.variables.of(node) for side in (base, head))
        yield from edit(
            "var",
            f"var.{name}",
            PROJECT_FILE,
            *(f"{name}: {as_json(v[name])}" if name in v else "" for v in values),
        )


def _config(node: Node) -> str:
    if node.test:
        return "" if node.is_unit_test else spec_text(node.test)
    settings = {name: node.config[name] for name in BUILDING if node.config.get(name) not in (None, [], {})}
    settings |= {"contract": vars(node.contract)} if node.contract else {}
    settings |= {"relation": node.relation.sql} if node.relation else {}
    return yaml.safe_dump(yaml.safe_load(as_json(settings))).strip()


def _alters(base: Version, old: Node, head: Version, node: Node, reasons: list[Edit]) -> bool:
    if any(edit.kind == "config" for edit in reasons) or node.is_unit_test or not (old.sql and node.sql):
        return bool(reasons)
    if reasons and hooks_of(base.project, old) != hooks_of(head.project, node):
        return True
    if not reasons and (old.sql == node.sql or VOLATILE.search(jinja_of(head.project, node))):
        return False
    pairs = [(base.next_run(old), head.next_run(node))]
    if node.materialized == "incremental":
        pairs.append((base.replayer.template(old.id), head.replayer.template(node.id)))
    return old.test != node.test or not all(same_code(*pair) for pair in pairs)
