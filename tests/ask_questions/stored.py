"""Writes the grocer into an embedded catalog and a case store."""

from datetime import timedelta

from datahub.metadata import schema_classes as models

from ask_questions.grocer import ASSETS, INCIDENTS, OWNERS, ROLES, below
from rootcase.cases.models.case import AssetContext, Case, Context, now
from rootcase.cases.models.finding import Cause, Check
from rootcase.cases.store import Store
from rootcase.config.settings import load_settings
from rootcase.connectors.datahub.changes import stamp
from rootcase.connectors.datahub.embedded.catalog import EmbeddedCatalog
from rootcase.console.ask.models import Question
from rootcase.console.ask.service import Asker
from support.estate import fill, reads, schema

PII = "urn:li:tag:PII"


def asking(folder):
    """Ask, with no LLM, on a grocer stored in `folder`: it maps a request's body to the response's."""
    settings = load_settings(folder, {})
    store = Store(settings.home)
    aspects = [aspect for asset in ASSETS.values() for aspect in _aspects(asset)]
    fill(EmbeddedCatalog(store, "PROD"), *_names(), *aspects)
    for age, incident in enumerate(INCIDENTS, 1):
        store.add(_case(incident, now() - timedelta(hours=5 * age)))
    asker = Asker(settings, store)
    return lambda body: asker.ask(Question(**body)).model_dump()


def _urn(kind, name):
    return f"urn:li:{kind}:{name.lower().replace(' ', '_')}"


def _owner(name):
    return _urn("corpuser" if name in ROLES else "corpGroup", name)


def _names():
    yield PII, models.TagPropertiesClass("PII")
    for name in OWNERS:
        if name in ROLES:
            yield _owner(name), models.CorpUserInfoClass(True, displayName=name)
        else:
            yield _owner(name), models.CorpGroupInfoClass([], [], [], displayName=name)
    for name in sorted({asset.domain for asset in ASSETS.values()}):
        yield _urn("domain", name), models.DomainPropertiesClass(name)
    for name in (term for asset in ASSETS.values() for term in asset.terms):
        yield _urn("glossaryTerm", name), models.GlossaryTermInfoClass("", "INTERNAL", name=name)


def _aspects(asset):
    urn = asset.urn
    yield urn, models.DomainsClass([_urn("domain", asset.domain)])
    if asset.owner:
        yield urn, models.OwnershipClass([models.OwnerClass(_owner(asset.owner), "TECHNICAL_OWNER")])
    if asset.terms:
        terms = [models.GlossaryTermAssociationClass(_urn("glossaryTerm", term)) for term in asset.terms]
        yield urn, models.GlossaryTermsClass(terms, stamp())
    if asset.shows:
        shown = [ASSETS[name].urn for name in asset.shows]
        yield urn, models.DashboardInfoClass(asset.name, "", models.ChangeAuditStampsClass(), datasets=shown)
        return
    yield urn, models.DatasetPropertiesClass(name=asset.name, description=asset.description)
    _, columns = schema(urn, *asset.columns)
    for column in columns.fields:
        if column.fieldPath in asset.pii:
            column.globalTags = models.GlobalTagsClass([models.TagAssociationClass(PII)])
    yield urn, columns
    fed = [(*source.split("."), own) for own, sources in asset.columns.items() for source in sources]
    if fed:
        yield reads(urn, columns=[(ASSETS[name].urn, column, own) for name, column, own in fed])


def _context(name, hops):
    asset = ASSETS[name]
    kind = "dashboard" if asset.shows else "dataset"
    owners = [asset.owner] if asset.owner else []
    return AssetContext(id=asset.urn, urn=asset.urn, name=name, type=kind, hops=hops, owners=owners)


def _case(incident, at):
    origin, checked = ASSETS[incident.origin], ASSETS[incident.checked]
    check = Check(
        id=f"urn:li:assertion:{incident.id}",
        kind="assertion",
        name=incident.check,
        assets=[checked.urn],
        at=at,
    )
    cause = Cause(
        asset=origin.urn,
        column=incident.column,
        kind=incident.kind,
        grade="verified" if incident.kind == "stale_table" else "proven",
        summary=incident.summary,
        path=[origin.urn, checked.urn, check.id],
    )
    reached = below(origin.name)
    radius = [_context(name, 1 + sum(name in below(other) for other in reached)) for name in sorted(reached)]
    context = Context(origins=[_context(origin.name, 0)], blast_radius=radius, owners=[origin.owner])
    return Case(
        id=incident.id,
        status=incident.status,
        grade=cause.grade,
        opened_at=at,
        checks=[check],
        causes=[cause],
        context=context,
    )
