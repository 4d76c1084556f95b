"""Who may write over Rest.li, after AuthUtil, PoliciesConfig and the policies that a server starts with."""

import json
import time
from typing import NamedTuple

from datahub.metadata.schema_classes import KEY_ASPECTS

from support.fake_datahub.model import Refusal, urn_parts, validate

MAX_FUTURE_SKEW_MS = 300_000


class Rights(NamedTuple):
    edit_entity: frozenset[str]
    """The entity types on which the user has EDIT_ENTITY."""
    manage_structured_properties: bool
    outside: frozenset[str] = frozenset()
    """The URNs that the policy leaves out, as one that is limited to some domains does."""

    def edits(self, urn):
        kind = urn_parts(urn)[0]
        # An unknown type is left to validation.
        return urn not in self.outside and (kind in self.edit_entity or kind not in KEY_ASPECTS)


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
    edits = rights.edits(proposal["entityUrn"])
    if urn_parts(proposal["entityUrn"])[0] == "structuredProperty":
        return rights.manage_structured_properties or (edits and proposal["changeType"] != "CREATE_ENTITY")
    return edits


def authorize_assertions(rights, proposals, latest):
    """AssertionAuthorizationValidator, which came after 1.6. As a validator it refuses with 422, not 403.

    To attach, move, soft-delete or restore an assertion, or to report its run, takes the right to edit
    what it is on.
    """
    staged, runs = {}, []

    def current(urn, name):
        return staged.get((urn, name)) or latest(urn, name) or {}

    def need(assets, action):
        if denied := sorted(asset for asset in assets if not rights.edits(asset)):
            raise Refusal(
                422, f"Unauthorized to {action}. Requires the Edit Assertions privilege on {denied}."
            )

    for proposal in proposals:
        urn, name = proposal["entityUrn"], proposal["aspectName"]
        if proposal["entityType"] != "assertion" or proposal["changeType"] == "PATCH":
            continue
        value = json.loads(proposal["aspect"]["value"].encode("latin-1"))
        targets = _targets(current(urn, "assertionInfo"))
        if name == "assertionInfo":
            need(targets ^ _targets(value), f"attach or detach assertion {urn}")
        elif name == "status" and bool(value.get("removed")) != bool(current(urn, name).get("removed")):
            need(targets, f"soft delete or restore assertion {urn}")
        elif name == "assertionRunEvent":
            runs.append((urn, value))
        staged[urn, name] = value
    for urn, run in runs:
        if run["timestampMillis"] > time.time() * 1000 + MAX_FUTURE_SKEW_MS:
            raise Refusal(422, f"The run of {urn} is dated in the future.")
        assets = {run["asserteeUrn"], *_targets(current(urn, "assertionInfo"))}
        need(assets, f"report results for assertion {urn}")


def _targets(info):
    """A column counts as its dataset."""
    asserted = [urn for name, urn in validate("assertionInfo", info) if name == "Asserts"] if info else []
    return {urn_parts(urn)[1][0] if urn_parts(urn)[0] == "schemaField" else urn for urn in asserted}
