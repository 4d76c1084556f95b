"""One cause's issue, kept in step with a case."""

from collections.abc import Iterable

from rootcase.cases.models.case import OPEN, Case
from rootcase.cases.models.finding import Cause
from rootcase.connectors.github import texts
from rootcase.connectors.github.client import Issue, Repository
from rootcase.connectors.github.markdown import body
from rootcase.connectors.github.markers import digest, marker, marker_of

_CLOSED = "closed"


class Thread:
    """A state is changed before the comment that tells of it. So a retry finishes both, and once the
    comment is there, whatever a person does to the state is left alone.
    """

    def __init__(self, hub: Repository, case: Case, cause: Cause, known: int | None) -> None:
        """Finds the issue, or opens it. `known` is its number, if the store has it."""
        self._hub, self._case, self._cause = hub, case, cause
        failing = sorted((found.check, found.failing_rows or 0) for found in case.evidence)
        checks = sorted(check.id for check in case.checks)
        self._seen = marker(cause.key, case.id, f"seen-{digest(cause.grade, cause.rows, checks, failing)}")
        found = (hub.issue(known) if known else None) or self._find()
        self.issue = found or hub.open_issue(
            texts.issue_title(cause), body([str(self._seen), *texts.finding(case, cause)])
        )
        posts = [self.issue, *(hub.own_comments(found.number) if found else ())]
        marks = filter(None, (marker_of(post.body) for post in posts))
        self._said = {mark.event for mark in marks if mark.case == self._seen.case}

    def report(self, linked: bool) -> None:
        """Tell of a recurrence, or of a change to the case."""
        if self._said:
            if self._case.status in OPEN:
                self.say(self._seen.event, texts.update(self._case, self._cause))
            return
        if linked:  # A person has removed the marker.
            return
        if self.issue.state == "closed" and self._case.status in OPEN:
            self.issue = self._hub.set_state(self.issue.number, "reopened")
        self.say(self._seen.event, texts.recurrence(self._case, self._cause))

    def close(self, drafted: bool, recurred: bool) -> None:
        """`recurred` keeps the issue open, for a later case that was delivered first."""
        if _CLOSED not in self._said and self.issue.state == "open" and not recurred:
            dismissed = self._case.status == "dismissed"
            self.issue = self._hub.set_state(self.issue.number, "not_planned" if dismissed else "completed")
        self.say(_CLOSED, texts.closing(self._case, drafted))

    def say(self, event: str, blocks: Iterable[str]) -> None:
        """Comment, unless this case has already told of the event."""
        if event in self._said:
            return
        self._hub.comment(self.issue.number, body([str(self._seen._replace(event=event)), *blocks]))
        self._said.add(event)

    def _find(self) -> Issue | None:
        for issue in self._hub.own_issues():
            if (mark := marker_of(issue.body)) and mark.cause == self._seen.cause:
                return issue
        return None
