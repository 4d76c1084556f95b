"""What each label demands of an answer. It is worked out from `grocer.py`, with no product code."""

from dataclasses import dataclass, field

from ask_questions.grocer import ASSETS, INCIDENTS, OPEN, OWNERS, above, below

PERSONAL = ("pii", "personal", "personnel", "personenbezogen", "个人", "敏感")
TABLES = [asset for asset in ASSETS.values() if not asset.shows]


@dataclass(frozen=True)
class Label:
    """An asset or a case that is neither demanded nor allowed must not be named."""

    assets: set[str] = field(default_factory=set)
    allowed: set[str] = field(default_factory=set)
    cases: set[str] = field(default_factory=set)
    allowed_cases: set[str] = field(default_factory=set)
    says: tuple[str, ...] = ()
    """The text has at least one of these."""
    never_says: tuple[str, ...] = ()
    understood: bool = True


def _touching(names):
    return {each.id for each in INCIDENTS if names & {each.origin, *below(each.origin)}}


def _reach(incidents):
    return {name for each in incidents for name in (each.origin, *below(each.origin))}


def pii(scope=""):
    """Everywhere, in a domain or a schema, or in one table."""
    if scope in ASSETS:
        columns = ASSETS[scope].pii
        return Label({scope} if columns else set(), {scope}, says=columns or PERSONAL)
    inside = [asset for asset in ASSETS.values() if scope in ("", asset.domain, asset.schema)]
    return Label({asset.name for asset in inside if asset.pii}, says=PERSONAL)


def no_pii(scope=""):
    inside = [asset for asset in TABLES if scope in ("", asset.domain, asset.schema)]
    return Label({asset.name for asset in inside if not asset.pii}, says=PERSONAL)


def owner(names):
    own = {ASSETS[name].owner for name in names.split(", ")} - {None}
    return Label(set(names.split(", ")), says=tuple(own), never_says=tuple(set(OWNERS) - own))


def owned(team):
    return Label({asset.name for asset in ASSETS.values() if asset.owner == team}, says=(team,))


def why(name):
    found = [each for each in OPEN if name in _reach([each])]
    if not found:
        past = [each for each in INCIDENTS if name in _reach([each])]
        allowed = {name, *(each.origin for each in past)}
        return Label(allowed=allowed, allowed_cases=_touching({name}), never_says=OWNERS)
    return Label({each.origin for each in found}, _reach(found), {each.id for each in found})


def breaks(target):
    name, _, column = target.partition(".")
    reached = below(name, column or None)
    return Label(reached, {name}, allowed_cases=_touching({name, *reached}))


def source(target):
    name, _, column = target.partition(".")
    return Label(above(name, column or None), {name}, allowed_cases=_touching({name}))


def still_open(status=""):
    found = [each for each in OPEN if status in ("", each.status)]
    return Label(allowed=_reach(found), cases={each.id for each in found})


def cases(statuses):
    found = [each for each in INCIDENTS if each.status in statuses.split(", ")]
    return Label(allowed=_reach(found), cases={each.id for each in found})


def why_check(name):
    found = [each for each in INCIDENTS if each.check == name]
    return Label(
        allowed=_reach(found), cases={e.id for e in found if e in OPEN}, allowed_cases={e.id for e in found}
    )


def dashboards(target):
    reached = breaks(target)
    return Label({name for name in reached.assets if ASSETS[name].shows}, reached.allowed)


def find(names):
    """`a, b / c` demands a and b, and allows c."""
    demanded, _, allowed = names.partition(" / ")
    return Label(set(demanded.split(", ")), set(filter(None, allowed.split(", "))))


def neither():
    return Label(understood=False)


KINDS = {
    "pii": pii,
    "owner": owner,
    "owned": owned,
    "why": why,
    "breaks": breaks,
    "from": source,
    "open": still_open,
    "find": find,
    "none": neither,
    "no-pii": no_pii,
    "tables-owned": lambda team: Label({asset.name for asset in TABLES if asset.owner == team}),
    "tables-not-owned": lambda team: Label({asset.name for asset in TABLES if asset.owner != team}),
    "unowned": lambda: Label({asset.name for asset in ASSETS.values() if not asset.owner}),
    "dashboards": dashboards,
    "why-check": why_check,
    "cases": cases,
    "columns": lambda name: Label({name}, says=tuple(ASSETS[name].columns)[-1:]),
}


def label(text):
    if " + " in text:
        a, b = map(label, text.split(" + ", 1))
        sets = ("assets", "allowed", "cases", "allowed_cases")
        return Label(*(getattr(a, each) | getattr(b, each) for each in sets), says=a.says or b.says)
    kind, _, about = text.partition(" ")
    if kind in ("from", "breaks", "dashboards", "why", "columns") and ", " in about:
        return label(" + ".join(f"{kind} {each}" for each in about.split(", ")))
    return KINDS[kind](about) if about else KINDS[kind]()
