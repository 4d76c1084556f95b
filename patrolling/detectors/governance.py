"""A table that feeds a model and has no owner, or has lost its certification."""

from collections.abc import Iterator

from rootcase.cases.models.alarm import Alarm
from rootcase.patrolling.facts import Estate
from rootcase.proof.metadata.suspect import when


def of_models(estate: Estate) -> Iterator[Alarm]:
    for table in estate.tables:
        if not estate.owners[table] and table not in estate.logged:
            yield Alarm(
                detector="governance",
                origin=table,
                kind="no_owner",
                subject="owner",
                summary=f"{estate.name(table)} has no owner.",
                next_step=f"Give {estate.name(table)} an owner, so that someone is told when it breaks.",
                severity="low",
                models=estate.reach(table),
            )
    for lost in estate.decertified:
        name = estate.name(lost.asset)
        how = f" ({lost.mark}) at {when(lost.at)}" if lost.at else f": it is marked {lost.mark}"
        yield Alarm(
            detector="governance",
            origin=lost.asset,
            kind="lost_certification",
            subject="certification",
            summary=f"{name} lost its certification{how}.",
            next_step=f"Find out why, then certify {name} again or move the models to a certified table.",
            since=lost.at,
            models=estate.reach(lost.asset),
        )
