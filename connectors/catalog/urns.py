"""URNs as DataHub's dbt ingestion mints them. The SDK's own builders are slow to import."""

from datahub.utilities.urn_encoder import RESERVED_CHARS, UrnEncoder

from rootcase.warehouse.dbt.nodes import Node, Project

ACTOR = "urn:li:corpuser:rootcase"
DBT_PLATFORM = "urn:li:dataPlatform:dbt"
DBT_TAG_PREFIX = "dbt:"
DBT_ID_PROPERTY = "dbt_unique_id"
ORIGIN_TAG = "urn:li:tag:rootcase:origin"
AFFECTED_TAG = "urn:li:tag:rootcase:affected"

_encode = UrnEncoder.encode_string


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
    is_urn = owner.startswith(("urn:li:corpuser:", "urn:li:corpGroup:"))
    return owner if is_urn else f"urn:li:corpuser:{_encode(owner)}"


def tag_urn(dbt_tag: str) -> str:
    return f"urn:li:tag:{DBT_TAG_PREFIX}{_encode(dbt_tag)}"


def term_urn(term: str) -> str:
    return term if term.startswith("urn:li:glossaryTerm:") else f"urn:li:glossaryTerm:{_encode(term)}"


def entity_type(urn: str) -> str:
    return urn.split(":", 3)[2]


def name_of(urn: str) -> str:
    """What follows the entity type, decoded: the name of an owner, a tag or a term."""
    name = urn.split(":", 3)[3]
    for character in RESERVED_CHARS:
        name = name.replace(UrnEncoder.encode_char(character), character)
    return name
