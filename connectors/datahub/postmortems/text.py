"""A post-mortem as the Markdown that people read, and the part of it that is theirs."""

import hashlib
import html
import re
import unicodedata

from rootcase.cases.wording import CODE_FOLLOWS, count, sentence
from rootcase.connectors.datahub.incidents.aspect import markdown
from rootcase.connectors.datahub.postmortems.record import PastCause, PostMortem

NOTES = "## Notes"
_NOTES = re.compile(
    r"^#+[^\w\n]{0,9}Notes(?:[^\w\n]|&nbsp;){0,99}$|^Notes[ \r]{0,9}\n--+[ \r]*$", re.MULTILINE
)
_BREAK = re.compile(r"<br ?/?>")


def render(found: PostMortem) -> str:
    """All that stands above the notes."""
    checks = [
        check.name + (f", on {count(check.rows, 'row')}" if check.rows else "") for check in found.checks
    ]
    more = found.affected - len(found.blast_radius)
    no_cause = "No cause could be shown." if found.grade == "unexplained" else found.title
    steps = [probe.sentence for probe in found.probes]
    steps += [
        f"Test the proposed rule {cause.holds}"
        + f", with the repair {cause.repair}" * bool(cause.repair)
        + "."
        for cause in found.causes
        if cause.holds
    ]
    steps.append("Then investigate the rest." if steps else "Investigate in full.")
    sections = {
        "Failing checks": _bullets(checks),
        f"Cause: {found.grade}": _bullets([_cause(cause) for cause in found.causes]) or markdown(no_cause),
        "Mechanism": markdown(found.mechanism),
        "The failing rows come from": _bullets(found.slices),
        "Changed, and not ruled out": _bullets(found.changes),
        "Blast radius": _bullets(found.blast_radius + [f"and {more:,} more"] * (more > 0)),
        "Verdict": markdown(_verdict(found)),
        "Remedy": _bullets(found.remedies),
        "Next time": "\n".join(f"{number}. {markdown(step)}" for number, step in enumerate(steps, 1)),
    }
    lead = (
        f"Version {found.version} of the post-mortem of Rootcase case {found.case_id}, opened on "
        f"{found.opened_at:%Y-%m-%d}. Incident: {found.incident}. Write under Notes: after an edit above "
        "that heading, Rootcase no longer recalls it."
    )
    return "\n\n".join([markdown(lead), *(f"## {name}\n\n{body}" for name, body in sections.items() if body)])


def split(text: str) -> tuple[str, str]:
    """Rootcase's part, and the notes."""
    own, *notes = _NOTES.split(text, maxsplit=1)
    return own, "".join(notes).strip()


def digest(record: str, own: str) -> str:
    """Shows an edit. It is no signature: anyone can compute it."""
    return hashlib.sha256(f"{record}\n{words(own)}".encode()).hexdigest()


def words(text: str) -> str:
    """Without the markup, which an editor may spell in its own way when it saves a note."""
    plain = unicodedata.normalize("NFC", html.unescape(_BREAK.sub("", text)))
    return "".join(filter(str.isalnum, plain))


def _bullets(items: list[str]) -> str:
    return "\n".join(f"- {markdown(item)}" for item in items)


def _cause(cause: PastCause) -> str:
    witness = f" Witness: {sentence(cause.witness)}" if cause.witness else ""
    assumption = f" Assumption: {sentence(cause.assumption)} {CODE_FOLLOWS}" if cause.assumption else ""
    return f"{cause.summary}{witness}{assumption}"


def _verdict(found: PostMortem) -> str:
    if found.status == "resolved":
        return f"{found.verdict or 'None was given.'} Resolved: the checks pass again."
    return found.verdict or "Awaited."
