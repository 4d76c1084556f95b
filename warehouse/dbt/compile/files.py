"""Finds compiled SQL, which the manifest holds only for the nodes that the last command ran."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from sqlglot import TokenType, tokenize
from sqlglot.errors import TokenError

from rootcase.config.files import MEGABYTE, read_text
from rootcase.warehouse.dbt.artifacts import Json
from rootcase.warehouse.dbt.nodes import Node
from rootcase.warehouse.sql.text import DIALECT, plain_spaces

CTE_PREFIX = "__dbt__cte__"
MAX_SQL_BYTES = 16 * MEGABYTE

_CALL = re.compile(r"""(ref|source)\(\s*(?:['"]([^'"]*)['"]\s*,\s*)?['"]([^'"]*)['"]\s*\)""")
_TAG = re.compile(r"\{#.*?#\}|\{\{(.*?)\}\}", re.DOTALL)


def posix(path: str) -> PurePosixPath:
    """A path from an artifact, which may have been written on Windows."""
    return PurePosixPath(path.replace("\\", "/"))


def file_within(folder: Path, relative: PurePosixPath) -> Path | None:
    """The file, if it exists and the path does not lead out of the folder."""
    if relative.is_absolute() or ".." in relative.parts:
        return None
    try:
        return folder / relative if (folder / relative).is_file() else None
    except OSError:
        return None


def compiled_sql(entries: dict[str, Json], results: dict[str, Json], target_dir: Path) -> dict[str, str]:
    """By unique id, for the manifest's entries that have any."""
    found: dict[str, str] = {}
    for node_id, entry in entries.items():
        if entry["resource_type"] in ("model", "snapshot", "test") and entry.get("language") != "python":
            sql = plain_spaces(_sql_of(entry, results.get(node_id, {}), target_dir) or "")
            if sql.strip():
                found[node_id] = sql
    for node_id, entry in entries.items():
        if node_id not in found and (entry.get("config") or {}).get("materialized") == "ephemeral":
            inlined = _from_consumers(CTE_PREFIX + (entry.get("alias") or entry["name"]), found.values())
            if inlined:
                found[node_id] = inlined
    return found


def _sql_of(entry: Json, result: Json, target_dir: Path) -> str | None:
    for holder in (entry, result):
        if sql := holder.get("compiled_code") or holder.get("compiled_sql"):
            return str(sql)
    if result.get("status") == "error" and result.get("compiled") is False:
        return None  # Its Jinja failed, so any file is from older code.
    source, own = posix(entry["original_file_path"]), posix(entry["path"])
    # A YAML file that defines several tests becomes a folder of them.
    relative = source if source.name == own.name else source / own
    file = file_within(target_dir / "compiled", entry["package_name"] / relative)
    if (entry.get("config") or {}).get("incremental_strategy") == "microbatch" and ".." not in relative.parts:
        batches = (target_dir / "compiled" / entry["package_name"] / relative.with_suffix("")).glob("*.sql")
        file = max(filter(None, (file, *batches)), key=lambda each: each.stat().st_mtime, default=None)
    return read_text(file, limit_bytes=MAX_SQL_BYTES) if file else None


def inlined_models(sql: str) -> dict[str, tuple[int, int, int]]:
    """Each ephemeral model's CTE, in order: where it starts, and where its two brackets are."""
    try:
        tokens = tokenize(sql, DIALECT)
    except TokenError:
        return {}
    found: dict[str, tuple[int, int, int]] = {}
    opened: list[int] = []
    for index, token in enumerate(tokens):
        if token.token_type == TokenType.L_PAREN:
            opened.append(index)
        elif token.token_type == TokenType.R_PAREN and opened:
            start = opened.pop()
            name = tokens[max(start - 2, 0)]
            if name.text.startswith(CTE_PREFIX) and tokens[start - 1].token_type == TokenType.ALIAS:
                found[name.text] = (name.start, tokens[start].start, token.start)
    return found


def _from_consumers(cte: str, consumers: Iterable[str]) -> str | None:
    for sql in consumers:
        if cte not in sql or cte not in (inlined := inlined_models(sql)):
            continue
        _, opening, closing = inlined[cte]
        body = sql[opening + 1 : closing].strip()
        # It must run by itself, so it takes along the ephemeral models that it selects from.
        needed: list[str] = []
        for name, (start, _, end) in reversed(inlined.items()):
            if end < opening and any(name in text for text in (body, *needed)):
                needed.insert(0, sql[start : end + 1])
        return f"with {', '.join(needed)}\nselect * from (\n{body}\n) as {cte}_rows" if needed else body
    return None


def referenced(nodes: Mapping[str, Node], node: Node, expression: str) -> Node | None:
    """The parent that a Jinja expression stands for, if it is a plain `ref()` or `source()`."""
    call = _CALL.fullmatch(expression)
    # A project may define its own ref().
    if not call or any(macro.endswith(f".{call[1]}") for macro in node.macros):
        return None
    label = f"{call[2]}.{call[3]}" if call[1] == "source" else call[3]
    named = [nodes[parent] for parent in node.parents if nodes[parent].label == label]
    return named[0] if len(named) == 1 else None


def compile_plain(nodes: Mapping[str, Node], node: Node) -> str | None:
    """The SQL of a model that dbt has not compiled, if its only Jinja is ref, source and config."""

    def expand(tag: re.Match[str]) -> str:
        expression = (tag[1] or "").strip()
        if tag[1] is None or expression.startswith("config("):
            return ""
        parent = referenced(nodes, node, expression)
        return parent.relation.sql if parent and parent.relation else tag[0]

    sql = plain_spaces(_TAG.sub(expand, node.source_code))
    return None if not sql.strip() or any(mark in sql for mark in ("{{", "}}", "{%")) else sql
