"""Batches failing checks, so that those which may share a cause are investigated together."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from rootcase.cases.models.finding import Check
from rootcase.warehouse.dbt.nodes import Project

T = TypeVar("T")


def connected(items: Iterable[T], marks: Callable[[T], Iterable[Hashable]]) -> list[list[T]]:
    """Groups the items that share a mark, directly or through others. Their order is kept."""
    listed = list(items)
    groups: list[tuple[set[Hashable], list[int]]] = []
    for index, item in enumerate(listed):
        shared, members = set(marks(item)), [index]
        for group in [group for group in groups if group[0] & shared]:
            groups.remove(group)
            shared |= group[0]
            members += group[1]
        groups.append((shared, members))
    return [[listed[index] for index in members] for members in sorted(sorted(m) for _, m in groups)]


def group_checks(project: Project, checks: list[Check]) -> list[list[Check]]:
    return connected(checks, lambda check: project.upstream(*(a for a in check.assets if a in project.nodes)))
