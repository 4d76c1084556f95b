"""An assertion that fails upstream."""

from collections.abc import Iterator

from rootcase.cases.models.catalog_facts import Facts
from rootcase.proof.metadata.suspect import Suspect, Window, off_path, spell_at, when


def detect(facts: Facts, window: Window) -> Iterator[Suspect]:
    for assertion in facts.assertions:
        spell = spell_at(assertion.results, window.failed, window.run)
        if spell is None:
            continue
        name, asset, first = facts.name(assertion.asset), assertion.asset, spell.first
        beside = (
            "It is on the checked asset itself, so it may be another symptom."
            if asset in facts.checked
            else None
        )
        before = f"passed at {when(spell.last_pass.at)} and " if spell.last_pass else ""
        since = f" It passed again at {when(spell.ended.at)}." if spell.ended else ""
        yield Suspect(
            asset=asset,
            assertion=assertion.urn,
            column=assertion.columns[0] if len(assertion.columns) == 1 else None,
            kind="stale_table" if assertion.freshness else "failed_assertion",
            suspicion=f"{assertion.name} failing on {name}",
            summary=f"{name} is stale: it fails its freshness assertion."
            if assertion.freshness
            else f"Upstream, {name} fails {assertion.name}.",
            history=f"{assertion.urn} {before}first failed at {when(first.at)}.{since}",
            next_step=f"Restart what loads {name}, then rebuild what lies below it."
            if assertion.freshness
            else f"Correct what {assertion.name} finds in {name}, then rebuild what lies below it.",
            objection=off_path(facts, asset, assertion.columns)
            or window.objection(first.at, spell.ended.at if spell.ended else None, run=first.run)
            or beside,
        )
