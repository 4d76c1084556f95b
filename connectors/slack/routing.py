"""Which channel a case goes to."""

from rootcase.cases.models.case import Case
from rootcase.config.settings import SlackSettings
from rootcase.connectors.owners import lookup, owners_of


def channel_for(settings: SlackSettings, case: Case) -> str | None:
    """That of an owner, else that of an origin's domain, else the default."""
    origins = case.context.origins if case.context else []
    domains = [domain for asset in origins for domain in asset.domains]
    return (
        lookup(settings.owner_channels, owners_of(case))
        or lookup(settings.domain_channels, domains)
        or settings.channel
    )
