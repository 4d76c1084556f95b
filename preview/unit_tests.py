"""Unit tests, which `dbt compile` leaves out. Their fixtures take the columns that the edit gives."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import yaml

from rootcase.cases.wording import listed
from rootcase.preview.increments import Refused
from rootcase.proof.change import Repair
from rootcase.proof.replay.replayer import Replayer, Subject
from rootcase.warehouse.dbt.artifacts import MANIFEST, Json, read_artifact
from rootcase.warehouse.dbt.compile.files import CTE_PREFIX, posix
from rootcase.warehouse.dbt.compile.jinja import Variant
from rootcase.warehouse.dbt.nodes import Node, Project, TestSpec
from rootcase.warehouse.dbt.unit_tests import ACTUAL, comparison
from rootcase.warehouse.sql.template import Template
from rootcase.warehouse.sql.tree import cast, named, no_rows, stacked, tree

_WORDS = re.compile(r"\w+(?!\w*\s*=)")


def with_unit_tests(project: Project) -> Project:
    manifest = read_artifact(project.target_dir, MANIFEST) or {}
    nodes = {key: node for key, node in project.nodes.items() if not node.is_unit_test}
    for key, entry in (manifest.get("unit_tests") or {}).items():
        model = nodes.get(next(iter(entry["depends_on"]["nodes"]), ""))
        if model is None or (entry.get("config") or {}).get("enabled") is False:
            continue
        told = {
            "overrides": {kind: each for kind, each in (entry.get("overrides") or {}).items() if each},
            "given": [{"input": each["input"], "rows": each["rows"]} for each in entry["given"]],
            "expect": entry["expect"]["rows"],
        }
        rows = model.relation.sql if model.relation else f"{CTE_PREFIX}{model.config.get('alias')}"
        differing = comparison(entry["expect"])
        nodes[key] = Node(
            id=key,
            kind="test",
            name=key.rpartition(".")[2],
            package=entry["package_name"],
            path=str(posix(entry["original_file_path"])),
            parents=(model.id,),
            source_code=yaml.safe_dump(told, sort_keys=False, default_flow_style=None, width=1000),
            sql=differing and f"with {ACTUAL} as (select * from {rows})\n{differing}",
            config=told | {"refs": manifest["nodes"][model.id]["depends_on"]["nodes"]},
            test=TestSpec(fixtures={}),
        )
    return replace(project, nodes=nodes)


def prepared(
    replayer: Replayer, project: Project, test: Node, columns: Callable[[Node], Mapping[str, str] | None]
) -> tuple[Replayer, Subject] | None:
    """The test over its fixtures, and what runs it. None if a replay cannot. Raises `Refused`."""
    model, subject = project.nodes[test.parents[0]], replayer.node_subject(test.id)
    inputs = [project.nodes[each] for each in test.config["refs"] if each in project.nodes]
    given = {
        node.id: each["rows"]
        for each in test.config["given"]
        for node in ([model] if each["input"].strip() == "this" else inputs)
        if node is model or _names(each["input"], node)
    }
    code = _overridden(replayer, project, model, test.config["overrides"])
    if code is None or subject.template is None:
        return None
    if lacking := [node.label for node in inputs if node.id in code.assets - given.keys()]:
        raise Refused(f"{model.label} reads {listed(lacking)}, which the test is not given.")
    fixtures = {}
    for asset, rows in given.items():
        if isinstance(rows, str):
            fixtures[asset] = rows
        elif types := columns(project.nodes[asset]):
            fixtures[asset] = _fixture(project, project.nodes[asset], rows or [], types)
        else:
            return None
    over = replayer.over(Repair("", code={model.id: code}))
    return over, replace(subject, spec=TestSpec(fixtures=fixtures or {"": "select 1 as unread"}))


def _names(call: str, node: Node) -> bool:
    """Whether a `ref()` or a `source()` stands for the node."""
    function, *words = _WORDS.findall(call)
    package, *name = node.id.split(".")[1:]
    if node.kind == "source" or function == "source":
        return function == node.kind and words == name
    version = str(node.config.get("version"))
    endings = [[version], *([[]] if version == str(node.config.get("latest_version")) else [])]
    return any(words == [*start, name[0], *end] for start in ([], [package]) for end in endings)


def _overridden(replayer: Replayer, project: Project, model: Node, overrides: Json) -> Template | None:
    macros = dict(overrides.get("macros") or {})
    adds, variables = bool(macros.pop("is_incremental", False)), overrides.get("vars") or {}
    if macros or overrides.get("env_vars"):
        return None
    if not (adds or variables):
        return replayer.template(model.id)
    found = replayer.full_refresh.compiler.render(model, Variant(variables=variables), incremental=adds)
    return Template.of(found.sql, model, project) if found else None


def _fixture(project: Project, node: Node, rows: list[dict[str, Any]], types: Mapping[str, str]) -> str:
    cells = [{name.lower(): value for name, value in row.items()} for row in rows]
    if unknown := sorted({name for row in cells for name in row} - set(map(str.lower, types))):
        raise Refused(f"Its rows for {node.label} have {listed(unknown)}, which {node.label} does not.")

    def value(cell: object) -> object:
        return str(cell) if isinstance(cell, list | dict) else cell

    select = stacked(
        [
            tree("SELECT {}", [named(cast(value(row.get(n.lower())), kind), n) for n, kind in types.items()])
            for row in cells or [{}]
        ]
    )
    return (select if rows else no_rows(select)).sql(project.dialect)
