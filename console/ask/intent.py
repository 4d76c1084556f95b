"""Picks a tool by the weight of a question's cues and by what its names can mean."""

from rootcase.console.ask.models import Tool
from rootcase.console.ask.reading import Reading

ENOUGH = 2


def is_order(said: Reading) -> bool:
    """A verb of change, outside a question about what it would do."""
    if not said["change"] or said["if"] or said["impact"] >= 3:
        return False
    # `no se actualiza` reports a symptom, with the verb that would be an order on its own.
    verbs = said.places["change"] - said.places.get("trouble", set())
    if not verbs:
        return False
    verb = min(verbs)
    asking = ("what", "who", "why", "find", "verdict")
    return not any(min(said.places[feature]) < verb for feature in asking if said[feature])


def choose(said: Reading) -> Tool | None:
    meanings = [mention.meaning for mention in said.named]
    asset = any(each.assets or each.loosely for each in meanings)
    column = any(each.columns for each in meanings)
    label = any(each.labels for each in meanings)
    person = any(mention.meaning.owners for mention in said.mentions)
    only_person = any(each.owners and not (each.assets or each.loosely) for each in meanings)
    subject = asset or column or bool(said["this"])
    listing = bool(said.kind or said["find"] or said["column"] or said["what"])
    tidy = not said.left and not said["values"]

    owning = max(said["owner"], said["holds"])
    holder = not said["who"] and (said["holds"] or only_person or (said["what"] and (person or not asset)))
    trouble = said["trouble"] + said["why"]
    cases = said["case"] + said["open"] if said["case"] or not said.left else 0
    scores: dict[Tool, float] = {
        "unowned": max(said["unowned"], owning + 2 if owning and said["none"] else 0),
        "promoted": said["promoted"],
        "verdicts": said["verdict"],
        "history": said["past"] + max(said["case"], said["trouble"]) if said["past"] else 0,
        "impact": said["impact"] + (2 if said["change"] and (said["if"] or said["impact"]) else 0),
        "upstream": said["upstream"],
        "owned_by": owning + 1 if owning and holder else 2.6 * (only_person and listing and tidy),
        "owner": owning + (0.5 if said["who"] else 0),
        "labelled": said["label"] + 1.5 if label and not (asset and not said["label"]) else said["label"],
        "pii": said["pii"],
        "why": trouble if said["trouble"] or (said["why"] and (subject or (said.kind and tidy))) else 0,
        "open": cases,
        "columns": said["column"] + 1 if said["column"] and (asset or not (column or label)) else 0,
        "describe": said["describe"] if tidy or said["describe"] >= 3 else 0,
        "search": 0 if said["values"] else said["find"] + (0.75 if said["find"] and said.kind else 0),
    }
    if label and not asset and not only_person and listing and tidy:
        scores["labelled"] = max(scores["labelled"], 4 if said["label"] or not column else 2.9)
    if said["label"] and not label and (said["pii"] or (asset and not said.left)):
        scores["labelled"] = 0
        scores["describe"] = max(scores["describe"], 3)
    if column and not asset and tidy and said["table"] and not said["describe"] >= 3:
        scores["search"] = max(scores["search"], 2.8)
    if (
        asset
        and said["column"]
        and any(each.columns and not (each.assets or each.loosely) for each in meanings)
    ):
        scores["describe"], scores["columns"] = max(scores["describe"], 3), 0
    if said["case"] and subject and not said["open"] and not said["why"]:
        scores["history"] = max(scores["history"], said["case"] + 1)
    if not said.named and said["trouble"] and not said["why"] and not said.left and not said["this"]:
        scores["open"] = max(scores["open"], trouble + 0.1 if said.kind in (None, "table") else 0)
    best = max(scores, key=lambda tool: scores[tool])
    if scores[best] >= ENOUGH:
        return best
    if tidy and (asset or column):
        return "search" if said["find"] or (said["table"] and said["what"]) else "describe"
    if tidy and label:
        return "labelled"
    return "search" if tidy and said.kind and listing and not said["this"] else None
