"""Memory first: the post-mortems that bear on a case, read from the catalog within a deadline."""

import logging
from concurrent.futures import wait
from dataclasses import dataclass, field

from rootcase.activities import threads
from rootcase.activities.intake.reported_checks import problem_of
from rootcase.cases.models.case import OPEN, Case
from rootcase.cases.models.finding import Finding, Recall
from rootcase.cases.models.investigator import Conjecture
from rootcase.cases.models.recipe import Recipe
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.connectors.datahub import Catalog, open_catalog
from rootcase.connectors.datahub.postmortems import documents as postmortems
from rootcase.connectors.datahub.postmortems.likeness import SAME_ASSET, Failure
from rootcase.connectors.datahub.postmortems.record import PostMortem
from rootcase.errors import TransientError, UserError
from rootcase.warehouse.dbt.nodes import Project

MAX_RECIPES = 3
MAX_SKIPS_NOTED = 3

logger = logging.getLogger(__name__)


@dataclass
class Memory:
    postmortems: dict[str, PostMortem] = field(default_factory=dict)
    recipes: list[Recipe] = field(default_factory=list)
    """The most alike first."""
    proposals: list[tuple[str, Conjecture]] = field(default_factory=list)
    """Those that earned a grade upstream of these checks, each with its post-mortem's URN."""
    likeness: dict[str, str] = field(default_factory=dict)
    """What each recipe's incident shares with this one, by URN."""
    notes: list[str] = field(default_factory=list)

    def annotate(self, findings: list[Finding]) -> None:
        """Add to each recall what only its post-mortem knows."""
        for finding in findings:
            finding.recalls = [self._annotated(recall, finding) for recall in finding.recalls]

    def _annotated(self, recall: Recall, finding: Finding) -> Recall:
        past = self.postmortems[recall.source]
        causes = {cause.key for cause in finding.causes}
        known = {
            "title": past.title,
            "earlier_queries": past.queries,
            "shares": self.likeness[past.urn],
            "same_cause": bool(causes) and causes <= {cause.key for cause in past.causes},
            "verdict": past.verdict,
            "remedy": past.remedy,
        }
        return recall.model_copy(update=known)


def consult(settings: Settings, store: Store, project: Project | None, case: Case) -> Memory:
    """Never fails: the search needs no memory."""
    if not (settings.memory.recall and project):
        return Memory()
    failure = Failure(project, case.checks)
    shelves: list[postmortems.Shelf] = []
    seconds = min(settings.memory.wait_seconds, settings.catalog.wait_seconds)
    reading = threads.start(lambda: _read(open_catalog(settings, store), failure, shelves))
    if wait([reading], seconds if settings.catalog.url else None).not_done:
        problem = f"DataHub did not answer within {seconds:g} s."
    else:
        problem = _problem(reading.exception(), settings)

    # What had arrived by the deadline still counts.
    arrived = list(shelves)
    memory = Memory({past.urn: past for shelf in arrived for past in shelf.found})
    if problem:
        memory.notes.append(f"{'Not all' if arrived else 'No'} post-mortems were read. {problem}")
    skipped = [f"Skipped {urn}: it {why}." for shelf in arrived[:1] for urn, why in shelf.skipped.items()]
    memory.notes += skipped[:MAX_SKIPS_NOTED]
    if more := sum(len(shelf.skipped) for shelf in arrived) - len(skipped[:MAX_SKIPS_NOTED]):
        memory.notes.append(f"Other post-mortems that were skipped as edited or broken: {more:,}.")
    _choose(memory, failure, {each.postmortem_urn for each in store.list(OPEN)})
    return memory


def _read(catalog: Catalog, failure: Failure, shelves: list[postmortems.Shelf]) -> None:
    """Those on the failing pipeline come first, since a slow server may leave time for no more."""
    near = postmortems.linked(catalog, failure.urns(catalog.env))
    shelves.append(postmortems.read(catalog, near))
    shelves.append(postmortems.read(catalog, set(postmortems.recent(catalog)).difference(near)))
    if any(past.owners or past.terms for shelf in shelves for past in shelf.found):
        failure.learn_marks(catalog)


def _problem(error: BaseException | None, settings: Settings) -> str:
    if error is None:
        return ""
    if isinstance(error, UserError | TransientError):
        return problem_of(error, settings)
    # Nothing has masked this exception's text.
    logger.warning("Post-mortems could not be read: %s was raised.", type(error).__name__)
    return f"{type(error).__name__} was raised."


def _choose(memory: Memory, failure: Failure, still_open: set[str | None]) -> None:
    alike = [(past, failure.likeness(past)) for past in memory.postmortems.values() if past.probes]
    alike.sort(key=lambda pair: (sum(pair[1].values()), pair[0].opened_at), reverse=True)
    for past, shared in alike:
        # The open case of a failure that goes on is no earlier incident.
        goes_on = past.urn in still_open and SAME_ASSET in shared
        if goes_on or not shared:
            continue
        memory.likeness[past.urn] = next(iter(shared))
        if all(recipe.probes != past.probes for recipe in memory.recipes):
            recipe = Recipe(source=past.urn, same_asset=SAME_ASSET in shared, probes=past.probes)
            memory.recipes = [*memory.recipes, recipe][:MAX_RECIPES]
        for cause in past.causes:
            new = Conjecture(
                asset=cause.asset, column=cause.column or "", holds=cause.holds, repair=cause.repair
            )
            if new.holds and new.asset in failure.upstream and all(new != old for _, old in memory.proposals):
                memory.proposals = [*memory.proposals, (past.urn, new)][:MAX_RECIPES]
