"""The relationships that an aspect implies, under the names that DataHub's schema gives them."""

from collections.abc import Iterator
from typing import Any

from datahub.utilities.urn_encoder import UrnEncoder

from rootcase.cases.store.tables.aspects import Edge

_ML_JOBS = {"TrainedBy": "trainingJobs", "UsedBy": "downstreamJobs"}

# By aspect and relationship, the paths to the targets. DataHub keeps many in an old list and in a
# newer `*Edges` field, and a source may fill either.
_TARGETS: dict[str, dict[str, str]] = {
    "upstreamLineage": {"DownstreamOf": "upstreams.dataset"},
    "dataJobInputOutput": {
        "Consumes": "inputDatasets inputDatasetEdges.destinationUrn inputDatasetFields",
        "Produces": "outputDatasets outputDatasetEdges.destinationUrn outputDatasetFields",
        "DownstreamOf": "inputDatajobs inputDatajobEdges.destinationUrn",
    },
    "chartInfo": {"Consumes": "inputs.string inputEdges.destinationUrn"},
    "dashboardInfo": {
        "Contains": "charts chartEdges.destinationUrn",
        "Consumes": "datasets datasetEdges.destinationUrn",
        "DashboardContainsDashboard": "dashboards.destinationUrn",
    },
    "inputFields": {"consumesField": "fields.schemaFieldUrn"},
    "mlFeatureProperties": {"DerivedFrom": "sources"},
    "mlPrimaryKeyProperties": {"DerivedFrom": "sources"},
    "mlFeatureTableProperties": {"Contains": "mlFeatures", "KeyedBy": "mlPrimaryKeys"},
    "mlModelProperties": {
        **_ML_JOBS,
        "Consumes": "mlFeatures",
        "MemberOf": "groups",
        "DeployedTo": "deployments",
    },
    "mlModelGroupProperties": _ML_JOBS,
    "dataProcessInstanceRelationships": {"InstanceOf": "parentTemplate", "ChildOf": "parentInstance"},
    "dataProcessInstanceInput": {
        "Consumes": "inputs",
        "DataProcessInstanceConsumes": "inputEdges.destinationUrn",
    },
    "dataProcessInstanceOutput": {
        "Produces": "outputs",
        "DataProcessInstanceProduces": "outputEdges.destinationUrn",
    },
    "siblings": {"SiblingOf": "siblings"},
    "documentInfo": {"RelatedAsset": "relatedAssets.asset"},
    "incidentInfo": {"IncidentOn": "entities"},
    "assertionInfo": {
        "Asserts": "datasetAssertion.dataset datasetAssertion.fields freshnessAssertion.entity"
        " volumeAssertion.entity sqlAssertion.entity fieldAssertion.entity schemaAssertion.entity"
        " customAssertion.entity customAssertion.field"
    },
    "globalTags": {"TaggedWith": "tags.tag"},
    "glossaryTerms": {"TermedWith": "terms.urn"},
    "ownership": {"OwnedBy": "owners.owner"},
    "domains": {"AssociatedWith": "domains"},
}


def edges_of(urn: str, name: str, aspect: dict[str, Any]) -> list[Edge]:
    """The aspect is in the JSON form that a proposal carries."""
    edges = [
        Edge(urn, relationship, target)
        for relationship, paths in _TARGETS.get(name, {}).items()
        for path in paths.split()
        for target in _values(aspect, path.split("."))
    ]
    if name in ("upstreamLineage", "dataJobInputOutput"):
        edges += (
            Edge(column, "DownstreamOf", source)
            for mapping in aspect.get("fineGrainedLineages") or ()
            for column in mapping.get("downstreams") or ()
            for source in mapping.get("upstreams") or ()
        )
    elif name == "inputFields":
        for field in aspect["fields"]:
            if field.get("schemaField") and field.get("schemaFieldUrn"):
                column = UrnEncoder.encode_string(field["schemaField"]["fieldPath"])
                edges.append(
                    Edge(f"urn:li:schemaField:({urn},{column})", "DownstreamOf", field["schemaFieldUrn"])
                )
    return edges


def _values(value: Any, path: list[str]) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _values(item, path)
    elif isinstance(value, str):
        yield value
    elif value and path:
        yield from _values(value.get(path[0]), path[1:])
