"""Compares what the senders were told with what the store and the outside services hold at the end."""

import re
from collections import Counter
from dataclasses import dataclass

from chaos.estate import build_of_count, build_of_id
from chaos.people import SLOT_MS
from chaos.watch import has_fix

CLOSED = ("resolved", "dismissed")


@dataclass
class Aftermath:
    stories: list
    failures: list[int]
    """The story of each failure that was accepted, however often it was delivered."""
    verdicts: list[int]
    passes: list[int]
    deliveries: int
    records: list[dict]
    owed: int
    incidents: dict[str, dict]
    documents: list[str]
    messages: list[dict]
    issues: list[dict]
    pulls: list[dict]
    comments: list[dict]
    landed: Counter

    @classmethod
    def of(cls, stories, people, watch, hub, slack, github, landed):
        records = [
            case | {"story": (case["at"] - people.epoch_ms) // SLOT_MS} for case in watch.read(afresh=True)
        ]
        return cls(
            *(stories, people.failures, people.verdicts, people.passes, people.deliveries),
            *(records, watch.owed(), {urn: hub.aspect(urn, "incidentInfo") for urn in hub.urns("incident")}),
            *(hub.urns("document"), slack.messages, github.issues, github.pulls, github.comments, landed),
        )

    @property
    def cases(self):
        return [case for case in self.records if not case["progress"]["joined"]]

    def cases_of(self, story):
        return [case for case in self.cases if case["story"] == story]


def audit(end):
    """Each problem, under the promise that it breaks."""
    return {
        "events": list(_events(end)),
        "verdicts": list(_verdicts(end)),
        "writes": list(_writes(end)),
        "states": list(_states(end)),
    }


def _events(end):
    accepted = Counter(end.failures)
    for story in end.stories:
        cases = end.cases_of(story.number)
        records = [case for case in end.records if case["story"] == story.number]
        if not accepted[story.number]:
            yield f"Story {story.number} never began."
        elif len(cases) != 1 or len(records) != accepted[story.number]:
            yield (
                f"Story {story.number} has {len(cases)} cases and {len(records)} records"
                f" for {accepted[story.number]} failures."
            )
        elif any(case["progress"]["outcome"] != [cases[0]["id"]] for case in records):
            yield f"A failure of story {story.number} did not end in its case."
        elif story.number not in end.passes or cases[0]["status"] not in CLOSED:
            yield f"The case of story {story.number} is still {cases[0]['status']}."


def _verdicts(end):
    for story in (story for story in end.stories if story.number in end.verdicts):
        given = [
            (case["verdict"]["decision"], story.member in case["verdict"]["by"])
            for case in end.cases_of(story.number)
            if case["verdict"]
        ]
        applied = [
            entry
            for case in end.cases_of(story.number)
            for entry in case["audit"]
            if entry["action"] in ("acknowledge", "dismiss") and entry["outcome"] == "done"
        ]
        if given != [(story.decision, True)] or len(applied) != 1:
            yield f"The verdict of story {story.number} ({story.route}) was applied {len(applied)} times."


def _writes(end):
    """By what a reader would see, since a marker that was made anew would hide a double."""
    if end.owed:
        yield f"{end.owed} writes are still owed."
    cards = [message for message in end.messages if "thread_ts" not in message]
    for case in end.cases:
        incidents = [info for urn, info in end.incidents.items() if urn.endswith(case["id"])]
        shown = [card for card in cards if case["id"] in str(card["blocks"])]
        own = [card for card in shown if card["metadata"]["event_payload"]["case"] == case["id"]]
        if len(incidents) != 1 or len(own) != 1:
            yield f"Case {case['id']} has {len(incidents)} incidents and {len(own)} cards."
        elif case["status"] in CLOSED and incidents[0]["status"]["state"] != "RESOLVED":
            yield f"Case {case['id']} is closed, but not in DataHub."
        closing = [
            each for each in end.comments if "event=closed" in each["body"] and case["id"] in each["body"]
        ]
        if case["causes"] and case["status"] in CLOSED and len(closing) != 1:
            yield f"GitHub was told {len(closing)} times that case {case['id']} closed."
        agreed = case["verdict"] and case["verdict"]["decision"] == "acknowledge"
        pulls = [each["html_url"] for each in end.pulls]
        if agreed and has_fix(case) and case["links"].get("github_pull") not in pulls:
            yield f"Case {case['id']} has a tested patch and no pull request."
    for name, found in {"incidents": end.incidents, "post-mortems": end.documents, "cards": cards}.items():
        if len(found) != len(end.cases):
            yield f"There are {len(found)} {name} for {len(end.cases)} cases."
    causes = {
        (cause["asset"], cause["column"], cause["kind"]) for case in end.cases for cause in case["causes"]
    }
    if len(end.issues) != len(causes):
        yield f"There are {len(end.issues)} issues for {len(causes)} causes."
    posts = {
        "Slack": [(each.get("thread_ts"), str(each["metadata"])) for each in end.messages],
        "GitHub's comments": [(each["issue"], each["body"].partition("\n")[0]) for each in end.comments],
        "GitHub's pull requests": [re.sub(r"-\d{1,3}$", "", each["head"]["ref"]) for each in end.pulls],
    }
    for place, keys in posts.items():
        yield from (f"{place}: {key} is there {n} times." for key, n in Counter(keys).items() if n > 1)


def _states(end):
    for case in (case for case in end.cases if case["causes"]):
        if len(set((seen := builds_in(case)).values())) > 1:
            yield f"Case {case['id']} mixes builds of the warehouse: {seen}."
    if not any(case["grade"] == "proven" for case in end.cases):
        yield "Nothing was proven, so no proof was audited."


def builds_in(case):
    """The build that each figure of a case was measured on."""
    seen = {}
    for evidence in case["evidence"]:
        # A proof with no evidence beside it counts as a mix.
        seen["evidence"] = build_of_count(evidence["failing_rows"]) if evidence["failing_rows"] else None
        if evidence["sample"]:
            seen["sample"] = build_of_id(evidence["sample"][0][0])
    for kind, parts in {"cause": case["causes"], "remedy": case["remedies"]}.items():
        replays = (replay for part in parts for replay in part["replays"])
        seen |= {f"{kind} replay {n}": build_of_count(each["before"]) for n, each in enumerate(replays)}
    return seen
