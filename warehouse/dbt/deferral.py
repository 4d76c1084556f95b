"""The relations that a run really read. With `--defer` they are not those that its manifest names."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from rootcase.warehouse.dbt.nodes import Node, Project, Relation

_PART = r'(?:"([^"\n]+)"|`([^`\n]+)`|\b(\w+))'
_NAME = re.compile(rf"{_PART}\.{_PART}\.{_PART}")
_BY_TARGET = re.compile(r"\btarget\.|\benv_var\(|\bvar\(")


def as_read(project: Project, ran: Collection[str], state: Mapping[str, Node]) -> Project:
    """`state` has what is known of the nodes that the run could defer to."""
    nodes, moved = dict(project.nodes), dict[tuple[str, str], Relation]()
    read: dict[str, Relation] = {}
    for node in (nodes[each] for each in ran if each in nodes):
        for parent in (nodes[each] for each in _stored_parents(nodes, node) if each not in ran):
            if parent.relation and (found := named_in(node.sql or "", parent.relation)):
                read[parent.id] = moved[parent.relation.database, parent.relation.schema] = found
    deferred = [asset for asset, found in read.items() if found != nodes[asset].relation]
    # A deferred table was built from the tables beside it.
    for node in (nodes[each] for each in project.upstream(*deferred) if each not in ran):
        own, known = node.relation, state.get(node.id)
        if own and node.kind != "source":
            beside = moved.get((own.database, own.schema))
            guess = beside and replace(
                beside, name=own.name, sql=beside.sql.rpartition(".")[0] + "." + own.sql.rpartition(".")[2]
            )
            relation = read.get(node.id) or (known and known.relation) or guess or own
            nodes[node.id] = replace(node, relation=relation, sql=(known and known.sql) or node.sql)
    for node in [node for node in nodes.values() if node.id not in ran]:
        nodes[node.id] = _repointed(
            nodes, node, node.sql or (state[node.id].sql if node.id in state else None)
        )
    return replace(project, nodes=nodes)


def _stored_parents(nodes: Mapping[str, Node], node: Node) -> list[str]:
    """dbt inlines an ephemeral model, and so reads its parents."""
    return [
        found
        for parent in node.parents
        for found in ([parent] if nodes[parent].relation else _stored_parents(nodes, nodes[parent]))
    ]


def relations_in(sql: str) -> set[Relation]:
    """Those that are written in three parts, as dbt writes them."""
    parts = ((found.groups(""), found[0]) for found in _NAME.finditer(sql))
    return {Relation("".join(p[:3]), "".join(p[3:6]), "".join(p[6:]), text) for p, text in parts}


def named_in(sql: str, relation: Relation) -> Relation | None:
    """The relation itself, or else the only one of its name that the SQL reads."""
    if relation.sql in sql:
        return relation
    found = {each for each in relations_in(sql) if each.name == relation.name}
    return found.pop() if len(found) == 1 else None


def _repointed(nodes: Mapping[str, Node], node: Node, sql: str | None) -> Node:
    """SQL that was compiled for another target serves this one too, unless it can depend on the target."""
    for parent in (nodes[each].relation for each in _stored_parents(nodes, node) if sql):
        if sql and parent and (other := named_in(sql, parent)) and other != parent:
            sql = None if _BY_TARGET.search(node.source_code) else sql.replace(other.sql, parent.sql)
    return node if sql == node.sql else replace(node, sql=sql)
