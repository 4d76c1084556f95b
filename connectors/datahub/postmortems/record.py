"""What a post-mortem says, as a bounded type. One that is read back may have been written by anyone."""

import hashlib
import hmac
import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, Field, StringConstraints

from rootcase.cases.models.case import Case, Status
from rootcase.cases.models.finding import Check, Grade, Record
from rootcase.cases.models.recipe import MAX_PROBES, Probe, recipe_of
from rootcase.cases.wording import clip, listed, observed, sentence, traced
from rootcase.connectors.guard.gate import WITHHELD, Cleared
from rootcase.warehouse.dbt.nodes import Project

PREFIX = "urn:li:document:rootcase-"
MAX_TITLE, MAX_NAME, MAX_TEXT, MAX_ITEMS = 200, 500, 2000, 20
_REPLAYED = "Its patch cleared the checks in a replay."
_DECIDED = ", decided by "
_RAN_AND_PASSED = re.compile(rf" Applied{_DECIDED}.* pass(?:es)? now\.")
"""How a record that has no `worked` tells of such a remedy."""


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("holds a control character")
    return text


Name = Annotated[str, StringConstraints(max_length=MAX_NAME), AfterValidator(_printable)]
Text = Annotated[str, StringConstraints(max_length=MAX_TEXT), AfterValidator(_printable)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Names = Annotated[list[Name], Field(max_length=MAX_ITEMS)]


class PastCheck(Record):
    key: Name
    """A digest of its id, which can quote a test's values."""
    name: Name
    shape: Name
    rows: Count | None = None


class PastCause(Record):
    asset: Name
    column: Name | None = None
    kind: Name
    summary: Text
    rows: Count | None = None
    witness: Text = ""
    assumption: Text = ""
    holds: Text = ""
    """With `repair`, the proposal that earned the grade. Both are as untrusted as a model's."""
    repair: Text = ""

    @property
    def key(self) -> str:
        return f"{self.asset}|{self.column or ''}|{self.kind}"


class PostMortem(Record):
    urn: Name
    version: Count = 1
    title: Name
    case_id: Name
    incident: Name = ""
    env: Name = ""
    target: Name = ""
    opened_at: AwareDatetime
    status: Status
    grade: Grade
    assets: Names = []
    """The checked assets: dbt ids where dbt knows them, else URNs."""
    checks: list[PastCheck] = Field(default=[], max_length=MAX_ITEMS)
    causes: list[PastCause] = Field(default=[], max_length=MAX_ITEMS)
    mechanism: Text = ""
    slices: Names = []
    """Where the failing rows were traced to, when no cause was found."""
    changes: list[Text] = Field(default=[], max_length=MAX_ITEMS)
    """What changed, and was neither a cause nor ruled out."""
    blast_radius: Names = []
    affected: Count = 0
    """The size of the whole blast radius."""
    owners: Names = []
    terms: Names = []
    decided_by: Name = ""
    """Empty until there is a verdict."""
    reason: Text = ""
    remedies: list[Text] = Field(default=[], max_length=MAX_ITEMS)
    worked: Text = ""
    """The remedy that was run, after which the checks passed."""
    probes: list[Probe] = Field(default=[], max_length=MAX_PROBES)
    queries: Count = 0
    rows: Name = ""
    """A digest of which rows failed."""
    signature: Name = ""

    @property
    def verdict(self) -> str:
        """Empty until there is one."""
        decision = "Dismissed" if self.status == "dismissed" else "Acknowledged"
        return f"{decision} by {self.decided_by}. {sentence(self.reason)}".strip() if self.decided_by else ""

    @property
    def remedy(self) -> str:
        """The one that worked, or else the first patch that passed its replay and was not decided on."""
        ran = filter(_RAN_AND_PASSED.search, self.remedies)
        tested = (each for each in self.remedies if _REPLAYED in each and _DECIDED not in each)
        return self.worked or next(ran, "") or next(tested, "")

    def signed(self, key: str | None) -> "PostMortem":
        return self.model_copy(update={"signature": self._signature(key) if key else ""})

    def is_signed_with(self, key: str | None) -> bool:
        return bool(key and hmac.compare_digest(self.signature.encode(), self._signature(key).encode()))

    def _signature(self, key: str) -> str:
        # Defaults are left out, so that a field which is added later breaks no signature.
        body = self.model_dump_json(exclude={"signature"}, exclude_defaults=True)
        return hmac.new(key.encode(), body.encode(), hashlib.sha256).hexdigest()


def urn_of(case: Case) -> str:
    """The time comes first, so that the newest can be picked from a listing without reading any."""
    return f"{PREFIX}{case.opened_at:%Y%m%d%H%M%S}-{case.id}"


def check_key(check_id: str) -> str:
    return hashlib.sha256(check_id.encode()).hexdigest()[:16]


def rows_digest(case: Case) -> str:
    return check_key(repr(sorted(case.row_marks.items()))) if case.row_marks else ""


def shape_of(check: Check, project: Project | None) -> str:
    """The way in which it fails, whatever it is on: `unique`, `not_null`, `freshness`."""
    node = project.nodes.get(check.id) if project else None
    if node and node.test and node.test.generic:
        return node.test.generic
    return check.invariant.rule if check.invariant else check.kind


def postmortem_of(case: Cleared, project: Project | None, env: str) -> PostMortem:
    # The gate leaves a withheld cause its column and kind, to place the incident. A document would show them.
    causes = [cause for cause in case.causes if cause.summary != WITHHELD]
    rows = {found.check: found.failing_rows for found in case.evidence}
    origins, radius = (case.context.origins, case.context.blast_radius) if case.context else ([], [])
    unexplained = f"Unexplained failure of {listed([check.name for check in case.checks])}"
    return PostMortem(
        urn=urn_of(case),
        title=line(case.causes[0].summary if case.causes else unexplained, MAX_TITLE),
        case_id=case.id,
        incident=line(case.incident_urn or ""),
        env=line(env),
        target=line(case.dbt.target or ""),
        rows=rows_digest(case),
        opened_at=case.opened_at,
        status=case.status,
        grade=case.grade,
        assets=_names(asset for check in case.checks for asset in check.assets),
        checks=[
            PastCheck(
                key=check_key(check.id),
                name=line(check.name),
                shape=line(shape_of(check, project)),
                rows=rows.get(check.id),
            )
            for check in case.checks[:MAX_ITEMS]
        ],
        causes=[
            PastCause(
                asset=line(cause.asset),
                column=cause.column and line(cause.column),
                kind=line(cause.kind),
                summary=line(cause.summary, MAX_TEXT),
                rows=cause.rows,
                witness=line(cause.witness, MAX_TEXT),
                assumption=line(cause.assumption, MAX_TEXT),
                holds=_verbatim(cause.proposed.get("holds", "")),
                repair=_verbatim(cause.proposed.get("repair", "")),
            )
            for cause in causes[:MAX_ITEMS]
        ],
        mechanism=line(case.diagnosis.mechanism, MAX_TEXT) if case.diagnosis else "",
        slices=[] if case.causes else _names(map(traced, case.slices)),
        changes=[line(observed(change), MAX_TEXT) for change in case.changes[:MAX_ITEMS]],
        blast_radius=_names(asset.name for asset in radius),
        affected=len(radius),
        owners=_names(case.context.owners if case.context else ()),
        terms=_names(term for asset in (*origins, *radius) for term in asset.terms),
        decided_by=line(case.verdict.by) if case.verdict else "",
        reason=line(case.verdict.reason, MAX_TEXT) if case.verdict else "",
        remedies=_remedies(case),
        worked=_worked(case),
        probes=recipe_of(causes, case.checks),
        queries=case.cost.investigation_queries,
    )


def line(text: str, limit: int = MAX_NAME) -> str:
    return clip("".join(c if c.isprintable() else " " for c in text), limit)


def _verbatim(sql: str) -> str:
    """Tidying would change what its constants mean."""
    return sql if sql.isprintable() and len(sql) <= MAX_TEXT else ""


def _names(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(line, names)))[:MAX_ITEMS]


def _remedies(case: Case) -> list[str]:
    ran = {each.subject: each for each in case.proposals if each.kind == "remedy" and each.decided_by}
    told = []
    for remedy in case.remedies[:MAX_ITEMS]:
        outcome = _REPLAYED if remedy.is_fix else ""
        if proposal := ran.get(remedy.id):
            outcome += f" {proposal.status.capitalize()}{_DECIDED}{proposal.decided_by}. {proposal.recheck}"
        effects = " ".join(map(sentence, remedy.effects))
        told.append(line(f"{sentence(remedy.title)} {outcome} {effects}", MAX_TEXT))
    return told


def _worked(case: Case) -> str:
    titles = {remedy.id: remedy.title for remedy in case.remedies}
    for each in case.proposals:
        if each.kind == "remedy" and each.status == "applied" and each.passes:
            title = titles.get(each.subject, each.summary)
            return line(f"{sentence(title)} It was run, and the checks then passed.", MAX_TEXT)
    return ""
