"""Checks a model's reply against the case. Each rule yields what is wrong, in words."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from rootcase.cases.models.case import Case
from rootcase.cases.wording import label
from rootcase.connectors.llm.brief import Brief, Reply
from rootcase.connectors.llm.mentions import figures, names, words

MAX_FIELD_CHARS = 1200

_COMMANDS = words("dbt build run test seed select full refresh rootcase investigate validate ack null")
_BLAME_BEFORE = (
    r"caused by|due to|because of|owing to|(?:stems?|results?|originates?) (?:from|in)|blame"
    r"|(?:cause|culprit|origin|problem|fault) (?:is|was|lies)(?: in)?|(?:bug|defect|mistake|flaw) in"
    r"|fix|correct|revert|rewrite|patch"
)
_BLAME_AFTER = (
    r"(?:also )?(?:(?:is|was|are|were) (?:also )?(?:(?:the|a) (?:\w+ ){0,2}(?:cause|culprit|origin)"
    r"|at fault|to blame|responsible|buggy)"
    r"|caused|introduced|contribute[sd]|(?:has|contains) a (?:bug|defect))"
)
_ANOTHER_CAUSE = re.compile(
    r"\b(?:another|additional|further|contributing|secondary|real|actual|underlying|likely|possible|probable)"
    r" (?:root )?(?:cause|culprit|factor)|\balso (?:caused by|to blame|at fault)"
)
_SECOND_CAUSE = re.compile(r"\b(?:second|other) (?:root )?cause")
_CERTAINTY = re.compile(
    r"\b(?:prove[dns]?|proof|confirm(?:ed|s)|certain(?:ly|ty)?|definite(?:ly)?|(?:definitive|conclusive)(?:ly)?)\b"
)
_REPLAY_PASSED = re.compile(r"\b(?:replay|repair)\w*\b[^.;]*?\b(pass(?:e[sd])?|clear(?:s|ed)?)\b(?! through)")
_NEGATED = re.compile(r"(?:\b(?:not|no|never|cannot|without|rather than)|n't)(?: \w+){0,3} $")
_RULED_OUT = re.compile(r"(?<!\bnor )\brul(?:e[ds]?|ing) (?:\w+ ){0,2}out\b")
_CLEARED = re.compile(
    r"\b(?:unrelated|harmless|irrelevant|innocent|excluded|eliminated|no (?:effect|part|role)"
    r"|not (?:(?:the|a) cause|involved|responsible|at fault|to blame))\b"
)
_MEND = (
    r"correct|fix|repair|clean(?: up)?|delete|remove|drop|de-?duplicate|revert|restore|reload|resend"
    r"|backfill|overwrite"
)
_DATA = ("data", "rows?", "records?", "values?", "duplicates", "copies", "source")
_SENTENCE_END = re.compile(r"(?<=[.;]) ")


def objection(reply: Reply, case: Case, brief: Brief) -> str | None:
    """The first thing that is wrong with the reply, or None when it may stand."""
    for rule in (_shape, _causes, _evidence, _vocabulary, _blame, _open_changes, _valid_data, _grade):
        for problem in rule(reply, case, brief):
            return problem
    return None


def _fields(reply: Reply) -> tuple[str, ...]:
    return reply.root_cause, reply.mechanism, reply.impact, reply.next_step


def _prose(reply: Reply) -> str:
    return " ".join(" ".join(_fields(reply)).lower().split())


def _text(value: Any) -> str:
    """The values in a part of the brief, without its keys."""
    if isinstance(value, dict):
        value = list(value.values())
    return " ; ".join(map(_text, value)) if isinstance(value, list) else str(value)


def _shape(reply: Reply, case: Case, brief: Brief) -> Iterator[str]:
    for text in _fields(reply):
        if not text.strip() or len(text) > MAX_FIELD_CHARS:
            yield f"a field is empty or over {MAX_FIELD_CHARS:,} characters"
        if not "".join(text.split()).isprintable() or re.search(r"://|\]\(|</?[a-zA-Z!@]", text):
            yield "it holds a link, markup or a control character"


def _causes(reply: Reply, case: Case, brief: Brief) -> Iterator[str]:
    named = Counter((cause.asset, cause.column, cause.grade) for cause in reply.causes)
    if named != Counter((cause.asset, cause.column, cause.grade) for cause in case.causes):
        yield "its causes or grades are not the case's"
    for cause in case.causes:
        if not words(label(cause.asset)) <= words(reply.root_cause):
            yield "its root cause does not name the origin"


def _evidence(reply: Reply, case: Case, brief: Brief) -> Iterator[str]:
    known = {check.id for check in case.checks} | case.cited_queries
    if not reply.evidence:
        yield "it cites no evidence"
    if not known.issuperset(reply.evidence):
        yield "it cites evidence that is not in the case"


def _vocabulary(reply: Reply, case: Case, brief: Brief) -> Iterator[str]:
    facts = _text(brief)
    known = words(facts) | _COMMANDS
    known.update(*(words(asset) for asset in _assets(case)))
    for name in names(_prose(reply)) - known:
        asset, _, column = name.rpartition(".")
        if asset not in known or column not in known:
            yield "it names an asset or column that is not in the case"
    types = Counter(asset.type for asset in case.context.blast_radius) if case.context else Counter()
    if figures(_prose(reply)) - figures(facts) - {str(number) for number in types.values()}:
        yield "it gives a figure that is not in the case"


def _assets(case: Case) -> set[str]:
    found = {asset for cause in case.causes for asset in (cause.asset, *cause.path)}
    found |= {asset for check in case.checks for asset in check.assets}
    found |= {suspect.asset for suspect in case.ruled_out}
    found |= {change.asset for change in case.changes} | {each.asset for each in case.slices}
    return found | {asset.id for asset in (case.context.blast_radius if case.context else [])}


def _spellings(assets: set[str]) -> set[str]:
    short = {label(asset).lower() for asset in assets}
    return short | {name.rpartition(".")[2] for name in short} | {asset.lower() for asset in assets}


def _blame(reply: Reply, case: Case, brief: Brief) -> Iterator[str]:
    prose = _prose(reply)
    origins = {cause.asset for cause in case.causes}
    innocent = _spellings(_assets(case) - origins - {check.id for check in case.checks})
    innocent -= _spellings(origins)
    # A cause's own sentences may name a neighbour, as an orphan's names the table that lacks its key.
    own = words(_text([[c.summary, c.where, c.history, c.column, c.assumption] for c in case.causes]))
    advised = words(_text([cause.next_step for cause in case.causes]))
    if words(" ".join(names(reply.root_cause))) & (innocent - own):
        yield "its root cause names an asset that is not a cause"

    elsewhere = words(_text([brief["causes"], brief["checks"], brief["blast_radius"], brief["open_changes"]]))
    cleared = _spellings({suspect.asset for suspect in case.ruled_out})
    cleared |= {suspect.column.lower() for suspect in case.ruled_out if suspect.column}
    if words(" ".join(names(prose))) & (cleared - elsewhere):
        yield "it brings in something that was ruled out"

    plain = prose.replace("`", "")
    for name in (innocent - own - advised) & words(plain):
        asset = rf"(?<![\w.]){re.escape(name)}(?:\.\w+)?\b"
        before = rf"\b(?:{_BLAME_BEFORE}) (?:the |an? )?(?:(?:\w+ ){{1,3}}(?:in|of) (?:the )?|model |table )?"
        if re.search(rf"{before}{asset}|{asset} (?:model |table |source )?(?:{_BLAME_AFTER})\b", plain):
            yield "it blames an asset that is not a cause"
    if _ANOTHER_CAUSE.search(plain) or (len(case.causes) == 1 and _SECOND_CAUSE.search(plain)):
        yield "it suggests a further cause"


def _open_changes(reply: Reply, case: Case, brief: Brief) -> Iterator[str]:
    if not case.changes:
        return
    still_open = _spellings({change.asset for change in case.changes})
    for sentence in _SENTENCE_END.split(_prose(reply)):
        claims = [*_RULED_OUT.finditer(sentence)]
        claims += _CLEARED.finditer(sentence) if still_open & words(sentence) else ()
        if any(not _NEGATED.search(sentence[: claim.start()]) for claim in claims):
            yield "it clears a change that was not ruled out"


def _valid_data(reply: Reply, case: Case, brief: Brief) -> Iterator[str]:
    """Beside a real fault, only advice that names the valid data can be told from advice on that fault."""
    loaded = {c.asset for c in case.causes if c.assumption and not c.asset.startswith(("model.", "test."))}
    loaded -= {cause.asset for cause in case.causes if not cause.assumption}
    targets = [*map(re.escape, _spellings(loaded)), *(_DATA if case.data_may_be_right else ())]
    if not targets:
        return
    advised = " ".join(cause.next_step for cause in case.causes).lower().replace("`", "")
    advice = " ".join(reply.next_step.lower().replace("`", "").split())
    between = r"(?:(?!join|test|model|filter|window|check)\S+ ){0,4}?"
    for found in re.finditer(rf"\b(?<!\bis )(?:{_MEND}) {between}(?:{'|'.join(targets)})\b", advice):
        if found[0] not in advised and not _NEGATED.search(advice[: found.start()]):
            yield "it advises correcting data that may be right"


def _grade(reply: Reply, case: Case, brief: Brief) -> Iterator[str]:
    if all(cause.grade == "proven" for cause in case.causes):
        return
    prose = _prose(reply)
    claims = [match.start() for match in _CERTAINTY.finditer(prose)]
    if not any(replay.passes for cause in case.causes for replay in cause.replays):
        claims += [match.start(1) for match in _REPLAY_PASSED.finditer(prose)]
    if any(not _NEGATED.search(prose[:start]) for start in claims):
        yield "it claims more than the grade allows"
