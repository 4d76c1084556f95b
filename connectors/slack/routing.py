"""Which channel a case goes to, and whom it mentions."""

from collections.abc import Iterable, Mapping

from rootcase.cases.models.case import Case
from rootcase.config.settings import SlackSettings


def channel_for(settings: SlackSettings, case: Case) -> str | None:
    """That of an owner, else that of an origin's domain, else the default."""
    origins = case.context.origins if case.context else []
    domains = [domain for asset in origins for domain in asset.domains]
    return (
        lookup(settings.owner_channels, owners_of(case))
        or lookup(settings.domain_channels, domains)
        or settings.channel
    )


def owners_of(case: Case) -> list[str]:
    return case.context.owners if case.context else []


def lookup(table: Mapping[str, str], names: Iterable[str]) -> str | None:
    """The entry of the first name that has one. Case and a leading @ do not matter."""
    known = {_key(name): value for name, value in table.items()}
    return next((known[_key(name)] for name in names if _key(name) in known), None)


def _key(name: str) -> str:
    return name.strip().removeprefix("@").casefold()
