"""How near a past incident is to the checks that fail now."""

from dataclasses import dataclass, field

from rootcase.cases.models.finding import Check
from rootcase.connectors.datahub.context.assets import describe
from rootcase.connectors.datahub.graph.walk import Graph
from rootcase.connectors.datahub.incidents.origins import locate
from rootcase.connectors.datahub.postmortems.record import PostMortem, check_key, shape_of
from rootcase.connectors.datahub.protocol import Catalog
from rootcase.warehouse.dbt.nodes import Project

SAME_CHECK = "the same check"
SAME_ASSET = "the same asset"


@dataclass
class Failure:
    project: Project
    checks: list[Check]
    owners: set[str] = field(default_factory=set)
    terms: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.assets = {asset for check in self.checks for asset in check.assets}
        self.upstream = self._upstream(self.assets)
        self._keys = {check_key(check.id) for check in self.checks}
        self._shapes = {shape_of(check, self.project) for check in self.checks}

    def urns(self, env: str) -> list[str]:
        """Of the checked assets and all that feeds them."""
        return list(locate(self.project, self.upstream, env))

    def learn_marks(self, catalog: Catalog) -> None:
        """Read the owners and glossary terms of those assets."""
        graph = Graph(catalog, self.project)
        assets = dict.fromkeys(graph.assets(self.urns(catalog.env)).values(), 0)
        described = describe(graph, assets, {}).values()
        self.owners = {owner for asset in described for owner in asset.owners}
        self.terms = {term for asset in described for term in asset.terms}

    def likeness(self, past: PostMortem) -> dict[str, int]:
        """What the two share, the strongest first. Each weight outweighs all that follow it."""
        origins = {cause.asset for cause in past.causes}
        same_check = any(check.key in self._keys for check in past.checks)
        shared = {
            SAME_CHECK: same_check,
            SAME_ASSET: same_check or self.assets & {*past.assets, *origins},
            "an origin upstream": self.upstream & origins,
            "the same shape of failure": any(check.shape in self._shapes for check in past.checks),
            "a shared upstream": self.upstream & self._upstream(set(past.assets)),
            "a glossary term": self.terms.intersection(past.terms),
            "an owner": self.owners.intersection(past.owners),
        }
        return {name: 2 ** (len(shared) - rank) for rank, name in enumerate(shared) if shared[name]}

    def _upstream(self, assets: set[str]) -> set[str]:
        return assets.union(self.project.upstream(*assets.intersection(self.project.nodes)))
