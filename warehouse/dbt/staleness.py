"""Tells whether the last run's results still describe the project's code.

Only content is compared. Copying a project or checking it out changes every file's time.
"""

import hashlib

from jinja2 import Environment, TemplateSyntaxError

from rootcase.config.files import read_text
from rootcase.warehouse.dbt.artifacts import CLOUD_RUN, MANIFEST, Json, generated_at, read_artifact, reading
from rootcase.warehouse.dbt.compile.files import (
    CTE_PREFIX,
    MAX_SQL_BYTES,
    file_within,
    inlined_models,
    posix,
    referenced,
)
from rootcase.warehouse.dbt.nodes import Node, Project
from rootcase.warehouse.sql.text import INVISIBLE

RUNNABLE = ("model.", "test.", "seed.", "snapshot.")
_BLOCKS = ("if", "for", "macro", "call", "filter", "with", "block")


def why_stale(project: Project, run: Json) -> str | None:
    """What changed since the run, in words, or None."""
    results = {result["unique_id"]: result for result in run["results"]}
    ran = [node_id for node_id in results if node_id.startswith(RUNNABLE)]
    for node_id in ran:
        if node_id not in project.nodes:
            return f"they name {node_id}, which the project no longer has"
    finished = generated_at(run).timestamp()
    on_disk = CLOUD_RUN not in run["metadata"]  # That ran on a checkout of its own.
    with reading(project.target_dir, MANIFEST):
        entries = (read_artifact(project.target_dir, MANIFEST) or {})["nodes"]
        for node in (project.nodes[node_id] for node_id in project.upstream(*ran)):
            if node.is_unit_test or (node.kind != "model" and not (node.test and node.test.generic is None)):
                continue
            entry = entries[node.id]
            if on_disk and node.package == project.name and (change := _change_on_disk(project, node, entry)):
                return f"{node.path} was {change} after that run"
            # A later `dbt parse` or `dbt ls` puts an edit in the manifest, where it matches the disk.
            batched = node.config.get("incremental_strategy") == "microbatch"
            compiled = (
                None if batched or node.partial else results.get(node.id, {}).get("compiled_code") or node.sql
            )
            parsed_since = (entry.get("created_at") or 0) > finished
            if parsed_since and node.sql and compiled and not could_compile_to(project, node, compiled):
                return f"{node.path} was edited after that run"
    return None


def _change_on_disk(project: Project, node: Node, entry: Json) -> str | None:
    path = posix(node.path)
    file = file_within(project.root, path)
    if file is None:
        # With the whole folder gone, these are artifacts that were shipped without their sources.
        return "removed" if (project.root / path.parts[0]).is_dir() else None
    text = read_text(file, limit_bytes=MAX_SQL_BYTES)
    if _lines(text) == _lines(node.source_code):
        return None
    checksum = (entry.get("checksum") or {}).get("checksum")
    return None if hashlib.sha256(text.strip().encode()).hexdigest() == checksum else "edited"


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.lstrip("\ufeff").strip().splitlines()]


def could_compile_to(project: Project, node: Node, compiled: str) -> bool:
    """Whether the SQL around the source's Jinja is found, in order, in the compiled text."""
    try:
        pieces = _fixed_pieces(project, node)
    except TemplateSyntaxError:
        return True
    text = _squeeze(compiled)
    if CTE_PREFIX in compiled and (inlined := list(inlined_models(compiled).values())):
        # dbt puts ephemeral models after the source's own WITH, or adds a WITH for them.
        before, after = _squeeze(compiled[: inlined[0][0]]), _squeeze(compiled[inlined[-1][2] + 1 :])
        text = before + after[1:] if after.startswith(",") else before.removesuffix("with") + after
    if len(pieces) == 1:
        return text == pieces[0]
    if not text.startswith(pieces[0]):
        return False
    position = len(pieces[0])
    for piece in pieces[1:-1]:
        position = text.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return text[position:].endswith(pieces[-1])


def _fixed_pieces(project: Project, node: Node) -> list[str]:
    """The stretches of output that are certain. Anything may come between two of them."""
    pieces = [""]
    depth = 0
    tag: list[str] = []
    for _, kind, value in Environment().lex(node.source_code):
        if kind == "data":
            if depth == 0:
                pieces[-1] += _squeeze(value)
        elif kind in ("variable_begin", "block_begin"):
            tag = []
        elif kind == "variable_end":
            expression = "".join(tag)
            if depth == 0 and not expression.startswith("config("):
                pieces.append(_ending(project, node, expression))
        elif kind == "block_end" and tag:
            opens = tag[0] in _BLOCKS or (tag[0] == "set" and "=" not in tag)
            depth += opens - tag[0].startswith("end")
            pieces.append("")
        elif kind != "whitespace":
            tag.append(value)
    return pieces


def _ending(project: Project, node: Node, expression: str) -> str:
    """How the expression's output must end. The database and schema depend on the target."""
    parent = referenced(project.nodes, node, expression)
    if parent is None:
        return ""
    if parent.relation is None:
        return CTE_PREFIX + str(parent.config.get("alias", parent.name))
    return _squeeze(parent.relation.sql.rpartition(".")[2])


def _squeeze(text: str) -> str:
    return "".join(INVISIBLE.sub("", text).split())
