"""One entry of manifest.json as a `Node`. Fields move between dbt releases, so both places are read."""

from collections.abc import Container
from typing import Any

from rootcase.warehouse.dbt.artifacts import Json
from rootcase.warehouse.dbt.compiled import posix
from rootcase.warehouse.dbt.nodes import Column, Freshness, Macro, Node, Relation, TestSpec
from rootcase.warehouse.sql import ident

_SECONDS = {"minute": 60, "hour": 3600, "day": 86_400}
_TEXTS = (
    *("name", "alias", "identifier", "package_name", "database", "schema", "relation_name", "description"),
    "loaded_at_field",
)


def checked(node_id: str, entry: Json) -> Json:
    """Refuses what would otherwise fail long after the manifest was read."""
    if entry["unique_id"] != node_id:
        raise ValueError(f"{node_id} has another `unique_id`")
    for key in _TEXTS:
        if not isinstance(entry.get(key), str | None):
            raise ValueError(f"the `{key}` of {node_id} is not text")
    return entry


def source_code(entry: Json) -> str:
    return str(entry.get("raw_code") or entry.get("raw_sql") or "").replace("\r\n", "\n")


def to_node(entry: Json, known: Container[str], groups: dict[str, Json], code: str, sql: str | None) -> Node:
    kind = entry["resource_type"]
    config = dict(entry.get("config") or {})
    depends_on = entry.get("depends_on") or {}
    parents = tuple(dict.fromkeys(node for node in depends_on.get("nodes") or () if node in known))
    # dbt resolves these outside `config`, and a Node has no other place for them.
    for key in ("alias", "version", "latest_version", "type", "url", "label", "maturity"):
        if entry.get(key) is not None:
            config[key] = entry[key]
    meta = {**(entry.get("source_meta") or {}), **_meta(entry)}
    group = groups.get(entry.get("group") or config.get("group") or "", {})
    owners = _owners([meta.get("owner"), meta.get("owners"), entry.get("owner"), group.get("owner")])
    columns = [_column(name, column) for name, column in (entry.get("columns") or {}).items()]
    return Node(
        id=entry["unique_id"],
        kind=kind,
        name=entry["name"] + (f"_v{entry['version']}" if kind == "model" and "version" in config else ""),
        package=entry["package_name"],
        path=str(posix(entry["original_file_path"])),
        parents=parents,
        macros=tuple(depends_on.get("macros") or ()),
        relation=_relation(entry, config),
        materialized=config.get("materialized") or "",
        source_code=code,
        sql=sql,
        description=entry.get("description") or "",
        columns={column.name.lower(): column for column in columns},
        tags=_tags(entry),
        meta=meta,
        owners=tuple(dict.fromkeys(owners)),
        config=config,
        test=_test(entry, config, parents) if kind == "test" else None,
        freshness=_freshness(entry, config) if kind == "source" else None,
    )


def to_macro(entry: Json) -> Macro:
    return Macro(
        id=entry["unique_id"],
        package=entry["package_name"],
        path=str(posix(entry["original_file_path"])),
        source_code=(entry.get("macro_sql") or "").replace("\r\n", "\n"),
        macros=tuple((entry.get("depends_on") or {}).get("macros") or ()),
    )


def unquote(name: str) -> str:
    if len(name) > 2 and name[0] == name[-1] and name[0] in '"`' and name[0] not in name[1:-1]:
        return name[1:-1]
    return name


def _relation(entry: Json, config: Json) -> Relation | None:
    if entry["resource_type"] in ("test", "exposure") or config.get("materialized") == "ephemeral":
        return None
    name = entry.get("identifier") or entry.get("alias") or entry["name"]
    parts = [unquote(part or "") for part in (entry.get("database"), entry.get("schema"), name)]
    sql = entry.get("relation_name") or ".".join(ident(part) for part in parts if part)
    return Relation(parts[0], parts[1], parts[2], sql)


def _tags(entry: Json) -> tuple[str, ...]:
    tags: list[str] = []
    for given in (entry.get("tags"), (entry.get("config") or {}).get("tags")):
        tags.extend([given] if isinstance(given, str) else given or ())
    return tuple(dict.fromkeys(tags))


def _meta(entry: Json) -> Json:
    return {**(entry.get("meta") or {}), **((entry.get("config") or {}).get("meta") or {})}


def _owners(given: Any) -> list[str]:
    if isinstance(given, list):
        return [owner for item in given for owner in _owners(item)]
    if isinstance(given, dict):
        return _owners(given.get("name") or given.get("team") or given.get("email") or list(given.values()))
    return [given.strip()] if isinstance(given, str) and given.strip() else []


def _column(name: str, entry: Json) -> Column:
    return Column(
        name=unquote(entry.get("name") or name),
        description=entry.get("description") or "",
        data_type=entry.get("data_type"),
        tags=_tags(entry),
        meta=_meta(entry),
    )


def _test(entry: Json, config: Json, parents: tuple[str, ...]) -> TestSpec:
    metadata = entry.get("test_metadata") or {}
    arguments = dict(metadata.get("kwargs") or {})
    column = entry.get("column_name") or arguments.get("column_name")
    return TestSpec(
        generic=metadata.get("name"),
        arguments=arguments,
        attached_to=_attached_to(entry, str(arguments.get("model", "")), parents) if metadata else None,
        column=unquote(column) if isinstance(column, str) else None,
        severity="warn" if str(config.get("severity")).lower() == "warn" else "error",
        where=config.get("where"),
        limit=config.get("limit"),
        fail_calc=config.get("fail_calc") or "count(*)",
        warn_if=config.get("warn_if") or "!= 0",
        error_if=config.get("error_if") or "!= 0",
    )


def _attached_to(entry: Json, model_argument: str, parents: tuple[str, ...]) -> str | None:
    if entry.get("attached_node") in parents:
        return str(entry["attached_node"])
    # dbt leaves `attached_node` empty for a source's tests.
    for parent in parents:
        names = parent.split(".", 3)[2:]
        if parent.startswith("source.") and ", ".join(f"'{name}'" for name in names) in model_argument:
            return parent
    return parents[-1] if parents else None


def _freshness(entry: Json, config: Json) -> Freshness | None:
    declared = entry.get("freshness") or config.get("freshness") or {}
    loaded_at = entry.get("loaded_at_field") or config.get("loaded_at_field")
    after = declared.get("error_after") or {}
    known = after.get("count") is not None and after.get("period") in _SECONDS
    if not (loaded_at or known):
        return None
    seconds = float(after["count"]) * _SECONDS[after["period"]] if known else None
    return Freshness(loaded_at, seconds, declared.get("filter"))
