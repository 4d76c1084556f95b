"""Builds the SDK's aspect classes from stored JSON, with a reader made once for each Avro type.

The SDK's `from_obj` consults the schema again for every value, which was most of the time of a pass over a
large catalog. It still takes whatever is not plain.
"""

import json
from collections.abc import Callable
from functools import cache
from typing import Any, cast

from datahub.emitter.serialization_helper import post_json_transform
from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub.protocol import A

Reader = Callable[[Any], Any]

_PLAIN: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("string", "enum"), (str,)),
    **dict.fromkeys(("int", "long"), (int,)),
    **dict.fromkeys(("float", "double"), (int, float)),
    "boolean": (bool,),
}


def decode(body: str, aspect: type[A]) -> A:
    value = post_json_transform(json.loads(body))
    try:
        return cast(A, _record(aspect.RECORD_SCHEMA.fullname)(value))
    except (KeyError, TypeError, AttributeError):
        return aspect.from_obj(value)


@cache
def _record(name: str) -> Reader:
    record = getattr(models, f"{name.rpartition('.')[2]}Class")
    if record.RECORD_SCHEMA.fullname.replace("pegasus2avro.", "") != name.replace("pegasus2avro.", ""):
        raise KeyError(name)
    fields = [
        (field.name, _reader(field.type), field.default if field.has_default else None)
        for field in record.RECORD_SCHEMA.fields
    ]

    def read(value: dict[str, Any]) -> Any:
        return record(**{key: reader(value.get(key, default)) for key, reader, default in fields})

    return read


def _reader(schema: Any) -> Reader:
    if schema.type == "record":
        name = schema.fullname
        return lambda value: _record(name)(value)  # Looked up late, since a record may hold itself.
    if schema.type == "array":
        item = _reader(schema.items)
        return lambda value: [item(each) for each in value]
    if schema.type == "map":
        entry = _reader(schema.values)
        return lambda value: {key: entry(each) for key, each in value.items()}
    if schema.type == "union":
        return _union(schema)
    allowed = _PLAIN.get(schema.type, ())

    def plain(value: Any) -> Any:
        if not isinstance(value, allowed):
            raise TypeError(schema.type)
        return value

    return plain


def _union(schema: Any) -> Reader:
    members = {getattr(s, "fullname", s.type): _reader(s) for s in schema.schemas if s.type != "null"}
    optional = len(members) < len(schema.schemas)
    only = next(iter(members.values())) if len(members) == 1 else None

    def read(value: Any) -> Any:
        if value is None and optional:
            return None
        if isinstance(value, dict) and len(value) == 1 and (name := next(iter(value))) in members:
            return members[name](value[name])
        if only is None:
            raise TypeError("union")
        return only(value)

    return read
