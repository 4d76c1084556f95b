"""A job whose last run failed."""

from collections.abc import Iterator

from rootcase.cases.models.catalog_facts import Facts
from rootcase.proof.metadata.suspect import Suspect, Window, off_path, spell_at, when


def detect(facts: Facts, window: Window) -> Iterator[Suspect]:
    for job, runs in facts.runs.items():
        spell = spell_at(runs, window.failed)
        if spell is None:
            continue
        name = facts.name(job)
        before = f"succeeded at {when(spell.last_pass.at)} and " if spell.last_pass else ""
        since = f" It succeeded again at {when(spell.ended.at)}." if spell.ended else ""
        yield Suspect(
            asset=job,
            kind="failed_job",
            suspicion=f"a failed run of {name}",
            summary=f"The job {name} failed.",
            history=f"It {before}failed at {when(spell.first.at)}, in {spell.first.run}.{since}",
            next_step=f"Read the log of {name}, run it again, then rebuild what lies below it.",
            objection=off_path(facts, job)
            or window.objection(spell.first.at, spell.ended.at if spell.ended else None),
        )
