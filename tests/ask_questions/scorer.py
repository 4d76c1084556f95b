"""Reads a set of questions and marks answers to them."""

from dataclasses import dataclass
from pathlib import Path

from ask_questions.grocer import ASSETS
from ask_questions.labels import label

LANGUAGES = ("en", "es", "fr", "de", "zh")
NAMES = {asset.urn: name for name, asset in ASSETS.items()}


@dataclass(frozen=True)
class Question:
    language: str
    label: str
    text: str
    viewing: str = ""
    """The `table` or `table.column` that is on screen, for a question that says "this"."""

    def answer(self, ask):
        """A follow-up comes after `>>`. No `lang` is sent: Ask must tell the language by itself."""
        name, _, column = self.viewing.partition(".")
        body = {"asset": name and ASSETS[name].urn, "column": column}
        for text in self.text.split(" >> "):
            answer = ask({key: value for key, value in body.items() if value} | {"text": text})
            body["context"] = answer["context"] or body.get("context")
        return answer


def questions(name):
    lines = Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [Question(*line.split(" | ")) for line in lines if line and not line.startswith("#")]


def faults(question, answer):
    """Everything that is wrong with an answer. A right one has nothing."""
    wanted = label(question.label)
    named = {NAMES.get(urn, urn) for urn in answer["assets"]}
    cases, text = set(answer["cases"]), answer["answer"].casefold()
    found = {
        "understood": answer["understood"] != wanted.understood and str(answer["understood"]),
        "no examples": not wanted.understood and not answer["examples"],
        "language": wanted.understood
        and not answer["language"].startswith(question.language)
        and answer["language"],
        "lacks": sorted(wanted.assets - named),
        "names": sorted(named - wanted.assets - wanted.allowed),
        "lacks cases": sorted(wanted.cases - cases),
        "names cases": sorted(cases - wanted.cases - wanted.allowed_cases),
        "says none of": not any(word.casefold() in text for word in wanted.says) and wanted.says,
        "says": [word for word in wanted.never_says if word.casefold() in text],
    }
    return {fault: detail for fault, detail in found.items() if detail}


def misses(name, ask):
    """The wrong answers, and the questions declined. `ask` maps a request's body to the response's."""
    wrong, declined = {}, {}
    for question in questions(name):
        if found := faults(question, answer := question.answer(ask)):
            first = answer["answer"].splitlines()[0]
            (wrong if answer["understood"] else declined)[question] = (
                (first, found) if answer["understood"] else first
            )
    return wrong, declined
