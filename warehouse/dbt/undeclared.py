"""Parents that a node's SQL reads but the manifest does not list.

dbt lists what it sees while parsing. That misses a table named without ref(), and a source() that is
chosen only when the model runs.
"""

import re
from collections import defaultdict
from dataclasses import replace

from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.template import Template

_WORD = re.compile(r"\w+")


def with_undeclared_parents(project: Project) -> Project:
    """The project with those parents added, except any that would close a cycle."""
    # Tokenizing every node is slow, so a node must first hold each word of an asset's schema and name.
    by_word: dict[str, list[tuple[set[str], str]]] = defaultdict(list)
    for node in project.nodes.values():
        if node.relation and not node.test and (name := _words(node.relation.name)):
            by_word[max(name, key=len)].append((name | _words(node.relation.schema), node.id))

    def names_a_stranger(node: Node, words: set[str]) -> bool:
        named = (asset for word in words for needs, asset in by_word.get(word, ()) if needs <= words)
        known = {project.nodes[asset].relation for asset in (node.id, *node.parents)}
        return any(project.nodes[asset].relation not in known for asset in named)

    whole = replace(project, nodes=dict(project.nodes))
    for node in project.nodes.values():
        if node.sql and names_a_stranger(node, _words(node.sql)):
            read = Template.of(node.sql, node, project).assets - set(node.parents)
            added = [asset for asset in sorted(read) if node.id not in whole.upstream(asset)]
            whole.nodes[node.id] = replace(node, parents=(*node.parents, *added))
    return whole


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
