"""Run by fakesnow's Python: its server, corrected where it departs from Snowflake's reference."""

import duckdb
from fakesnow import cli
from fakesnow.cursor import FakeSnowflakeCursor as Cursor
from snowflake.connector.errors import ProgrammingError
from sqlglot import exp

_transform, _execute = Cursor._transform, Cursor._execute


def _as_snowflake(node):
    if isinstance(node, exp.TryCast) and node.to.is_type("timestampntz"):  # It would fail on other text.
        node.set("to", exp.DataType.build("datetime"))
    if isinstance(node, exp.RegexpReplace):  # It reads the pattern's escapes twice.
        node.expression.set("this", node.expression.name.replace("\\", "\\\\"))
    if isinstance(node, exp.Anonymous) and node.name.upper() == "TO_OBJECT":
        return node.expressions[0].transform(_as_snowflake)
    if isinstance(node, exp.ObjectInsert):
        held, key, value = (node.args[part].transform(_as_snowflake) for part in ("this", "key", "value"))
        patch = exp.Anonymous(this="json_object", expressions=[key, value])
        return exp.Anonymous(this="json_merge_patch", expressions=[held, patch])
    return node


def _failing_as_sql(self, *arguments):
    """It answers some of DuckDB's errors with a 500, which the connector retries."""
    try:
        return _execute(self, *arguments)
    except duckdb.Error as error:
        raise ProgrammingError(msg=str(error), errno=100000, sqlstate="22000") from None


Cursor._transform = lambda self, tree, given: _transform(self, tree.transform(_as_snowflake), given)
Cursor._execute = _failing_as_sql
cli.main()
