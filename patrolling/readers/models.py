"""Walks from every production model to its raw tables, all models together, one level at a time."""

from collections import defaultdict
from collections.abc import Collection

from datahub.metadata import schema_classes as models

from rootcase.cases.models.alarm import Unchecked
from rootcase.cases.wording import count, label, listed
from rootcase.connectors.datahub import urns
from rootcase.connectors.datahub.facts.series import moment
from rootcase.connectors.datahub.graph.names import read_names
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.patrolling.facts import Estate, Model
from rootcase.patrolling.readers.columns import add_columns
from rootcase.patrolling.readers.health import add_decertified, add_failing, live_members, live_owners_of
from rootcase.patrolling.readers.production import in_production

_DATASET = "urn:li:dataset:"
_LOGGED = f"{_DATASET}(urn:li:dataPlatform:mlflow,"
_RUN = "urn:li:dataProcessInstance:"

Links = dict[str, set[str]]


def read_estate(graph: Graph) -> Estate:
    catalog, estate = graph.catalog, Estate()
    every = list(catalog.urns("mlModel"))
    live = in_production(catalog, every)
    if not live:
        why = f"The catalog has {count(len(every), 'ML model')}, and none is in production"
        estate.notes.append(f"{why if every else 'The catalog has no ML model'}, so no model was checked.")
        return estate
    if idle := set(every).difference(live):
        left_out = listed(sorted(name.text for name in read_names(catalog, idle).values()))
        estate.notes.append(f"Not in production, so left out: {left_out}.")
    links = _add_models(graph, estate, live)
    named = _add_lineage(graph, estate, links)

    datasets = [urn for urn in estate.parents if urn.startswith(_DATASET)]
    members, held = live_members(graph, datasets), set(catalog.urns("dataset"))
    estate.tables = sorted(urn for urn in datasets if held.intersection(members[urn]))
    estate.logged = {urn for urn in datasets if urn.startswith(_LOGGED)}
    others = read_names(catalog, estate.parents.keys() - set(datasets))
    estate.names = {urn: name.text for urn, name in others.items()}
    estate.names |= {urn: label(graph.node_id(urn) or urn) for urn in datasets}
    estate.owners = live_owners_of(graph, estate.tables)
    for urn in sorted(set(datasets) - set(estate.tables)):
        reason = f"Lineage names {estate.name(urn)}, but the catalog holds nothing about it."
        estate.unchecked.append(Unchecked(origin=urn, reason=reason))
    for model in estate.models.values():
        if estate.logged.issuperset(estate.tables_of(model)):
            reason = f"No lineage leads from {model.name} to a table."
            estate.unchecked.append(Unchecked(model=model.urn, reason=reason))

    members = {urn: members[urn] for urn in estate.tables}
    add_columns(graph, estate, named, members)
    add_failing(graph, estate, members)
    add_decertified(catalog, estate, members)
    return estate


def _add_models(graph: Graph, estate: Estate, live: list[str]) -> Links:
    """Returns the links that lineage does not show: keys, a group's jobs, training data, a run's inputs."""
    catalog, blank = graph.catalog, models.MLModelPropertiesClass()
    described = dict.fromkeys(live, blank) | catalog.read(live, models.MLModelPropertiesClass)
    every_group = {group for it in described.values() for group in it.groups or ()}
    groups = catalog.read(every_group, models.MLModelGroupPropertiesClass)
    owners, names = live_owners_of(graph, [*live, *every_group]), read_names(catalog, live)
    links: Links = defaultdict(set)
    for edge in catalog.edges(live, ["Produces", "DataProcessInstanceProduces"], "incoming"):
        links[edge.target].add(edge.source)
    for urn, it in described.items():
        shared = [
            job for group in it.groups or () if group in groups for job in groups[group].trainingJobs or ()
        ]
        links[urn].update(it.trainingJobs or links[urn] or shared)
    runs = {job for jobs in links.values() for job in jobs if job.startswith(_RUN)}
    started = catalog.read(runs, models.DataProcessInstancePropertiesClass)
    _link_runs(catalog, runs, links)
    for urn, data in catalog.read(live, models.TrainingDataClass).items():
        links[urn].update(each.dataset for each in data.trainingData)

    features = {feature for it in described.values() for feature in it.mlFeatures or ()}
    keys = _link_keys(graph, features, links)
    for urn, it in described.items():
        own = sorted({feature for feature in it.mlFeatures or () if not graph.is_removed(feature)})
        own += sorted({key for feature in own for key in keys[feature]})
        links[urn].update(own)
        last_run = max((started[run].created.time for run in links[urn] if run in started), default=0)
        at = last_run or (it.created.time if it.created else 0) or it.date
        theirs = owners[urn] or sorted({owner for group in it.groups or () for owner in owners[group]})
        estate.models[urn] = Model(urn, names[urn].text, theirs, moment(at) if at else None, own)
    return links


def _link_runs(catalog: Catalog, runs: Collection[str], links: Links) -> None:
    """A run that lists no inputs has those of its job."""
    for run, given in catalog.read(runs, models.DataProcessInstanceInputClass).items():
        links[run].update(given.inputs, (edge.destinationUrn for edge in given.inputEdges or ()))
    for run, related in catalog.read(runs, models.DataProcessInstanceRelationshipsClass).items():
        if related.parentTemplate and not links[run]:
            links[run].add(related.parentTemplate)


def _link_keys(graph: Graph, features: set[str], links: Links) -> Links:
    """The keys of each feature's table. A feature with no source of its own has theirs."""
    catalog = graph.catalog
    holders = catalog.edges(features, ["Contains"], "incoming")
    tables = catalog.read({edge.source for edge in holders}, models.MLFeatureTablePropertiesClass)
    every = {key for table in tables.values() for key in table.mlPrimaryKeys or ()}
    sources = graph.neighbours({*features, *every, *tables}, "upstream")
    keys: Links = defaultdict(set)
    for table, _, feature in holders:
        if table in tables and not graph.is_removed(table):
            keys[feature].update(
                key for key in tables[table].mlPrimaryKeys or () if not graph.is_removed(key)
            )
    described = catalog.read(features, models.MLFeaturePropertiesClass)
    for feature in features:
        if not sources[feature] and not (feature in described and described[feature].sources):
            links[feature].update(source for key in keys[feature] for source in sources[key])
    # Feast gives an entity the source of just one of the views that use it, which may not be this one.
    for feature, own in keys.items():
        own -= {key for key in own if not sources[key] <= sources[feature] | links[feature]}
    return keys


def _add_lineage(graph: Graph, estate: Estate, links: Links) -> dict[str, set[tuple[str, str]]]:
    """Returns the columns that lineage names for a feature or a job, with their paths as written."""
    named = defaultdict(set)
    level = set(estate.models)
    while level:
        near = graph.neighbours(level, "upstream")
        ends = {
            urn: [urns.split_column(each) or (each, "") for each in (*near[urn], *links.get(urn, ()))]
            for urn in level
        }
        assets = graph.assets({parent for found in ends.values() for parent, _ in found})
        for urn, found in ends.items():
            kept = [(assets[parent], path) for parent, path in found if not graph.is_removed(parent)]
            estate.parents[urn] = sorted({parent for parent, _ in kept})
            named[urn] = {(parent, path) for parent, path in kept if path}
        level = {parent for urn in level for parent in estate.parents[urn]} - estate.parents.keys()
    return named
