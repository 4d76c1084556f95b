"""One entry of manifest.json as a `Node`. Fields move between dbt releases, so both places are read."""

from collections.abc import Container, Mapping
from typing import Any

from rootcase.warehouse.dbt.artifacts import Json
from rootcase.warehouse.dbt.compile.files import posix
from rootcase.warehouse.dbt.nodes import Column, Contract, Freshness, Macro, Node, Relation, TestSpec
from rootcase.warehouse.sql.text import ident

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
    tags, meta = labels_of(entry)
    meta = {**(entry.get("source_meta") or {}), **meta}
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
        tags=tags,
        meta=meta,
        owners=tuple(dict.fromkeys(owners)),
        config=config,
        test=_test(entry, config, parents) if kind == "test" else None,
        freshness=_freshness(entry, config) if kind == "source" else None,
        contract=_contract(entry, config) if kind == "model" else None,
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


def labels_of(entry: Mapping[str, Any]) -> tuple[tuple[str, ...], Json]:
    """The tags and the meta, from beside `config` and from within it."""
    tags: list[str] = []
    meta: Json = {}
    for holder in (each for each in (entry, entry.get("config")) if isinstance(each, Mapping)):
        given = holder.get("tags")
        tags.extend(map(str, given if isinstance(given, list) else [given] if given else ()))
        meta |= holder["meta"] if isinstance(holder.get("meta"), dict) else {}
    return tuple(dict.fromkeys(tags)), meta


def _contract(entry: Json, config: Json) -> Contract | None:
    if not (entry.get("contract") or config.get("contract") or {}).get("enforced"):
        return None
    columns = {unquote(name): column for name, column in (entry.get("columns") or {}).items()}
    declared = [
        {**each, "columns": [name]} for name, c in columns.items() for each in c.get("constraints") or ()
    ]
    declared += entry.get("constraints") or ()

    def keys(*kinds: str) -> list[tuple[str, ...]]:
        return [tuple(map(unquote, each.get("columns") or ())) for each in declared if each["type"] in kinds]

    return Contract(
        types={name: column.get("data_type") or "" for name, column in columns.items()},
        not_null=tuple(name for key in keys("not_null", "primary_key") for name in key),
        unique=tuple(filter(None, keys("unique", "primary_key"))),
        checks=tuple(
            each["expression"] for each in declared if each["type"] == "check" and each.get("expression")
        ),
    )


def _owners(given: Any) -> list[str]:
    if isinstance(given, list):
        return [owner for item in given for owner in _owners(item)]
    if isinstance(given, dict):
        return _owners(given.get("name") or given.get("team") or given.get("email") or list(given.values()))
    return [given.strip()] if isinstance(given, str) and given.strip() else []


def _column(name: str, entry: Json) -> Column:
    tags, meta = labels_of(entry)
    return Column(
        name=unquote(entry.get("name") or name),
        description=entry.get("description") or "",
        data_type=entry.get("data_type"),
        tags=tags,
        meta=meta,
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
