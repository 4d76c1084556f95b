"""Brings GitHub up to date with a case. Safe to repeat after a crash at any point."""

from rootcase.cases.models.audit import record
from rootcase.cases.models.case import OPEN, Case
from rootcase.cases.models.finding import Cause
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.connectors.github import pulls, texts
from rootcase.connectors.github.client import Repository, connect
from rootcase.connectors.github.issues import Thread
from rootcase.connectors.github.markers import digest
from rootcase.connectors.guard.gate import Cleared

PULL_LINK = "github_pull"
_WITHHELD = "It holds personal data, which is not sent to GitHub."


def sync(settings: Settings, store: Store, case: Cleared) -> None:
    """Send one case at a time, since two can share a cause. Nothing that is read from the store is sent."""
    if not case.causes:
        return
    with connect(settings.github) as hub:
        for cause in case.causes:
            _sync_cause(settings, store, hub, case, cause)


def _sync_cause(settings: Settings, store: Store, hub: Repository, case: Case, cause: Cause) -> None:
    link = f"github_issue_{digest(hub.name.lower(), cause.key)}"
    stored, _ = store.load(case.id)
    others = [other for other in store.claimants([cause.key]) if other.id != case.id]
    url = next((each.links[link] for each in (stored, *others) if link in each.links), None)
    thread = Thread(hub, case, cause, int(url.rpartition("/")[2]) if url else None)
    thread.report(linked=stored.links.get(link) == thread.issue.html_url)
    _link(store, stored, link, thread.issue.html_url, "link GitHub issue")
    if case.status not in OPEN:
        thread.close(PULL_LINK in stored.links, recurred=any(other.status in OPEN for other in others))
        return
    tested = next((remedy for remedy in stored.remedies if remedy.is_fix), None)
    if (
        not settings.github.pull_requests
        or PULL_LINK in stored.links
        or not tested
        or tested.cause != cause.key
    ):
        return
    remedy = next((each for each in case.remedies if each.id == tested.id), None)
    try:
        if not (remedy and remedy.patch == tested.patch):
            remedy = None
            raise pulls.NoPull(_WITHHELD)
        pull = pulls.draft(settings, hub, case, cause, remedy, thread.issue.number)
    except pulls.NoPull as refusal:
        reason = str(refusal)
        thread.say(f"no-pull-{digest(reason)}", texts.no_pull(case, remedy, reason))
        if not any(action.detail == reason for action in stored.audit):
            with store.edit(case.id) as (edited, _):
                record(edited, "open pull request", "refused", detail=reason)
    else:
        _link(store, stored, PULL_LINK, pull.html_url, "link pull request")


def _link(store: Store, stored: Case, key: str, url: str, action: str) -> None:
    if stored.links.get(key) != url:
        with store.edit(stored.id) as (case, _):
            case.links[key] = url
            record(case, action, "done", detail=url)
