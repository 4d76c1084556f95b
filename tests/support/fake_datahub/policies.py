"""Who may write over Rest.li, after AuthUtil, PoliciesConfig and the policies that a server starts with."""

from typing import NamedTuple

from datahub.metadata.schema_classes import KEY_ASPECTS

from support.fake_datahub.model import Refusal, urn_parts


class Rights(NamedTuple):
    edit_entity: frozenset[str]
    """The entity types on which the user has EDIT_ENTITY."""
    manage_structured_properties: bool


ADMIN = Rights(frozenset(KEY_ASPECTS), True)
EDITOR = Rights(
    frozenset(
        {"dataset", "chart", "dashboard", "dataFlow", "dataJob", "tag", "container", "domain", "glossaryTerm"}
        | {"glossaryNode", "notebook", "dataProduct", "dataProcessInstance", "document"}
    ),
    True,
)


def authorize(rights, proposals):
    """It comes before validation, and one refusal refuses the batch."""
    if denied := [proposal["entityUrn"] for proposal in proposals if not _allows(rights, proposal)]:
        listed = ", ".join(f"HttpStatus: 403 Urn: {urn}" for urn in denied)
        raise Refusal(403, f"User urn:li:corpuser:rootcase is unauthorized to modify entity: {listed}")


def _allows(rights, proposal):
    kind = urn_parts(proposal["entityUrn"])[0]
    edits = kind in rights.edit_entity or kind not in KEY_ASPECTS  # An unknown type is left to validation.
    if kind == "structuredProperty":
        return rights.manage_structured_properties or (edits and proposal["changeType"] != "CREATE_ENTITY")
    return edits
