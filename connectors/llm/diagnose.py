"""Writes a case's diagnosis: by Claude when its reply survives review, and by the template otherwise."""

from rootcase.cases.case import Cost, Diagnosis
from rootcase.cases.settings import LlmSettings
from rootcase.connectors.guard.gate import Cleared
from rootcase.connectors.llm import brief, review, template


def diagnose(case: Cleared, settings: LlmSettings, allow_llm: bool = True) -> tuple[Diagnosis, Cost]:
    """Never raises for a problem with the model. An unexplained case gives it nothing to explain."""
    api_key = settings.api_key.get_secret_value() if settings.api_key else ""
    if not (allow_llm and api_key and case.causes):
        return template.write(case), Cost()
    facts = brief.build(case)
    if facts is None:
        return template.write(case, "The case is too large to send to the model."), Cost()

    from rootcase.connectors.llm.claude import ask

    reply, cost = ask(facts, settings, api_key)
    if isinstance(reply, str):
        return template.write(case, reply), cost
    if problem := review.objection(reply, case, facts):
        return template.write(case, f"The model's reply was discarded: {problem}."), cost
    # Why a cause is not proven is never left to the model to mention.
    caveats = dict.fromkeys(cause.caveat for cause in case.causes if cause.caveat not in reply.mechanism)
    diagnosis = Diagnosis(
        root_cause=reply.root_cause.strip(),
        mechanism=" ".join([reply.mechanism.strip(), *caveats]),
        impact=reply.impact.strip(),
        next_step=reply.next_step.strip(),
        author=settings.model,
    )
    return diagnosis, cost
