"""Writes a case's diagnosis: by the first model whose reply survives review, or else by the template."""

from pydantic import ValidationError

from rootcase.cases.models.case import Cost, Diagnosis
from rootcase.cases.store import Store
from rootcase.config.llm import LlmSettings
from rootcase.connectors.guard.gate import Cleared
from rootcase.connectors.llm import brief, review, template
from rootcase.connectors.llm.providers import NOT_THE_SCHEMA, Message, NoProviderError, Providers, configured

MAX_TOKENS = 4096


def diagnose(
    case: Cleared, settings: LlmSettings, allow_llm: bool = True, store: Store | None = None
) -> tuple[Diagnosis, Cost]:
    """Never raises for a problem with a model. An unexplained case gives it nothing to explain."""
    if not (allow_llm and configured(settings) and case.causes):
        return template.write(case), Cost()
    facts = brief.build(case)
    if facts is None:
        return template.write(case, "The case is too large to send to the model."), Cost()

    def objection(text: str) -> str | None:
        try:
            problem = review.objection(brief.Reply.model_validate_json(text), case, facts)
        except ValidationError:
            return NOT_THE_SCHEMA
        return f"The model's reply was discarded: {problem}." if problem else None

    try:
        answer = Providers(settings, store).complete(
            brief.SYSTEM,
            [Message("user", brief.message(facts))],
            brief.Reply.model_json_schema(),
            max_tokens=MAX_TOKENS,
            objection=objection,
        )
    except NoProviderError as error:
        return template.write(case, str(error)), error.cost
    reply = brief.Reply.model_validate_json(answer.text)
    # Why a cause is not proven is never left to the model to mention.
    caveats = dict.fromkeys(cause.caveat for cause in case.causes if cause.caveat not in reply.mechanism)
    diagnosis = Diagnosis(
        root_cause=reply.root_cause.strip(),
        mechanism=" ".join([reply.mechanism.strip(), *caveats]),
        impact=reply.impact.strip(),
        next_step=reply.next_step.strip(),
        author=answer.model,
        fallback_reason=" ".join(answer.failovers) or None,
    )
    return diagnosis, answer.cost
