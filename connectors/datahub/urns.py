"""URNs as DataHub's dbt ingestion mints them. The SDK's own builders are slow to import."""

import hashlib
import json
import re
from typing import NamedTuple

from datahub.utilities.urn_encoder import RESERVED_CHARS, UrnEncoder

from rootcase.warehouse.dbt.nodes import Node, Project

ACTOR = "urn:li:corpuser:rootcase"
DBT_PLATFORM = "urn:li:dataPlatform:dbt"
DBT_TAG_PREFIX = "dbt:"
DBT_ID_PROPERTY = "dbt_unique_id"
ORIGIN_TAG = "urn:li:tag:rootcase:origin"
AFFECTED_TAG = "urn:li:tag:rootcase:affected"

_encode = UrnEncoder.encode_string
_DATASET = re.compile(r"urn:li:dataset:\(urn:li:dataPlatform:([^,]+),(.*),(\w+)\)", re.DOTALL)
# Sources do not always encode the commas and brackets in a name, so the parent's own end is sought.
_COLUMN = re.compile(r"urn:li:schemaField:\((urn:li:dataset:\(.*?,[A-Z_]+\)|.*?\)|[^,]*),(.*)\)", re.DOTALL)
_V2_MARK = re.compile(r"\[(?:version|type|key)=[^\]]*\]\.?")


class Dataset(NamedTuple):
    """The parts of a dataset's URN, still encoded."""

    platform: str
    name: str
    env: str

    @property
    def urn(self) -> str:
        return f"urn:li:dataset:(urn:li:dataPlatform:{self.platform},{self.name},{self.env})"


def split_dataset(urn: str) -> Dataset | None:
    return Dataset(*match.groups()) if (match := _DATASET.fullmatch(urn)) else None


def split_column(urn: str) -> tuple[str, str] | None:
    """The parent's URN and the field path, still encoded."""
    return (match[1], match[2]) if (match := _COLUMN.fullmatch(urn)) else None


def plain_path(field_path: str) -> str:
    """`a.B` for `[version=2.0].[type=struct].a.[type=int].B`."""
    path = decode(field_path)
    return _V2_MARK.sub("", path).rstrip(".") if path.startswith("[version=") else path


def column_name(field_path: str) -> str:
    """The one name for all spellings of a column: its plain path, unquoted and in lower case."""
    return plain_path(field_path).strip('"`').lower()


def is_urn(text: str) -> bool:
    return re.fullmatch(r"urn:li:[A-Za-z]\w*:.+", text, re.DOTALL) is not None


def is_in_dbt(urn: str) -> bool:
    return urn.startswith(f"urn:li:dataset:({DBT_PLATFORM},")


def asset_urn(node: Node, env: str) -> str:
    if node.kind == "exposure":
        return f"urn:li:dashboard:(dbt,{_encode(node.id)})"
    table = node.relation
    name = ".".join(filter(None, (table.database, table.schema, table.name))) if table else node.id
    name = name.replace('"', "").lower()
    return f"urn:li:dataset:({DBT_PLATFORM},{_encode(name)},{env})"


def column_urn(dataset: str, column: str) -> str:
    return f"urn:li:schemaField:({dataset},{_encode(column)})"


def project_urn(project: Project, env: str) -> str:
    return f"urn:li:dataFlow:(dbt,{_encode(project.name)},{env})"


def incident_urn(project: Project, case_id: str) -> str:
    return f"urn:li:incident:rootcase-{_encode(project.name)}-{_encode(case_id)}"


def assertion_urn(invariant_id: str, env: str) -> str:
    return f"urn:li:assertion:rootcase-{env.lower()}-{invariant_id}"


def owner_urn(owner: str) -> str:
    given = owner.startswith(("urn:li:corpuser:", "urn:li:corpGroup:"))
    return owner if given else f"urn:li:corpuser:{_encode(owner)}"


def tag_urn(dbt_tag: str) -> str:
    return f"urn:li:tag:{DBT_TAG_PREFIX}{_encode(dbt_tag)}"


def term_urn(term: str) -> str:
    return term if term.startswith("urn:li:glossaryTerm:") else f"urn:li:glossaryTerm:{_encode(term)}"


def entity_type(urn: str) -> str:
    return urn.split(":", 3)[2]


def name_of(urn: str) -> str:
    """What follows the entity type, decoded: the name of an owner, a tag or a term."""
    return decode(urn.split(":", 3)[3])


def encode(text: str) -> str:
    return text if RESERVED_CHARS.isdisjoint(text) else _encode(text)


def decode(text: str) -> str:
    if "%" in text:
        for character in RESERVED_CHARS:
            text = text.replace(UrnEncoder.encode_char(character), character)
    return text


def urn_for_test(
    test_id: str, env: str = "PROD", upstream: str | None = None, instance: str | None = None
) -> str:
    """The URN that DataHub's dbt ingestion gives a test, so that its results land here.

    Ingestion counts `env` only with `include_env_in_assertion_guid`, which is off by default. A test
    of several assets is an assertion on each, and `upstream` is then that asset's dbt id.
    `instance` is the recipe's `platform_instance`.
    """
    key = {"platform": "dbt", "name": test_id} | ({} if env == "PROD" else {"env": env})
    key |= {"on_dbt_upstream": upstream} if upstream else {}
    key |= {"instance": instance} if instance else {}
    text = json.dumps(key, separators=(",", ":"), sort_keys=True)
    return f"urn:li:assertion:{hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()}"
