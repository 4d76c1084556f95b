"""Aspects from a server's JSON, even when the server knows more than the SDK does."""

from typing import Any, cast

from avro.errors import AvroException
from datahub.emitter.serialization_helper import post_json_transform
from datahub.metadata import schema_classes as models

from rootcase.connectors.datahub.protocol import A


def decode(value: dict[str, Any], aspect: type[A]) -> A:
    value = post_json_transform(value)
    try:
        return aspect.from_obj(value)
    except AvroException:
        # Dropping the entry at fault would look like a dropped column, or an asset with no owner.
        return cast(A, _lenient(value, aspect.RECORD_SCHEMA))


def _lenient(value: Any, schema: Any) -> Any:
    """An unknown enum symbol stays as its text, and an unknown member of a union becomes None."""
    if value is None:
        return None
    if schema.type == "record":
        record = getattr(models, f"{schema.name}Class")
        return record(**{f.name: _lenient(value.get(f.name, _default(f)), f.type) for f in schema.fields})
    if schema.type == "array":
        return [_lenient(item, schema.items) for item in value]
    if schema.type == "map":
        return {key: _lenient(item, schema.values) for key, item in value.items()}
    if schema.type == "union":
        members = {getattr(s, "fullname", s.type): s for s in schema.schemas if s.type != "null"}
        if isinstance(value, dict) and len(value) == 1 and (name := next(iter(value))) in members:
            return _lenient(value[name], members[name])
        return _lenient(value, *members.values()) if len(members) == 1 else None
    return value


def _default(field: Any) -> Any:
    return field.default if field.has_default else None
