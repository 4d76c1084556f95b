"""The two halves of the investigator's turn. Each is stored when it ends, and is safe to run twice."""

import json
import time

from pydantic import ValidationError

from rootcase.activities.evidence import may_have_changed
from rootcase.activities.investigator.tools import Json, Tools
from rootcase.activities.step import charge, note
from rootcase.cases.models.case import Case, Cost
from rootcase.cases.models.finding import Finding
from rootcase.cases.models.investigator import Conjecture, Held, InvestigatorStep
from rootcase.cases.models.merging import changes_of, slices_of
from rootcase.cases.scrub import each_text, scrub
from rootcase.cases.store import Store
from rootcase.cases.wording import count
from rootcase.config.settings import Settings
from rootcase.connectors.guard import gate
from rootcase.connectors.llm import investigator
from rootcase.connectors.llm.providers import Message, NoProviderError, Providers
from rootcase.proof.evidence import collect
from rootcase.warehouse.session import Session
from rootcase.warehouse.sql.untrusted import MAX_LENGTH, Refused

STAGE = "investigator"
MAX_THOUGHT = 1000
MAX_RESULT = 12_000
CHARACTERS_A_TOKEN = 3
"""On the low side, so that a turn's size is overestimated."""


def think(settings: Settings, store: Store, case_id: str, number: int) -> InvestigatorStep:
    """The step with this number. The model is asked for it only if it is not stored yet."""
    started = time.monotonic()
    case, progress = store.load(case_id)
    if number <= len(case.steps):
        return case.steps[number - 1]
    step, cost = _ask(settings, store, case, _held(progress.held), number)
    with store.edit(case_id) as (case, _):
        charge(case, cost, started, stage=STAGE)
        if number > len(case.steps):
            case.steps.append(step)
            if step.outcome:
                note(case, STAGE, f"Step {number}: {step.outcome}")
    return case.steps[number - 1]


def act(session: Session, store: Store, case_id: str, number: int) -> None:
    """Make a step's call, and keep what came of it."""
    started, asked = time.monotonic(), len(session.warehouse.log)
    case, progress = store.load(case_id)
    step, unproven = case.steps[number - 1], _held(progress.held).unproven
    tools = Tools(session, store, [check for check in case.checks if check.id in unproven])
    finding: Finding | None = None
    try:
        if step.tool == "submit":
            step.grade = "unexplained"
            finding = tools.test_hypothesis(Conjecture(**step.arguments))
            step.grade, step.outcome = finding.grade, f"The engine graded a proposal {finding.grade}."
            step.result = {"explains": finding.checks}
        else:
            outcome, result = _read(tools, step)
            if len(json.dumps(result)) > MAX_RESULT:
                result = {"cut_short": json.dumps(result)[:MAX_RESULT]}
            step.outcome, step.result = outcome, result
    except Refused as refusal:
        what = (
            "A proposal earned nothing" if step.tool == "submit" else f"The call of {step.tool} was refused"
        )
        step.outcome = f"{what}. {session.pii.mask_sql(str(refusal))}"
    explained = finding.checks if finding and may_have_changed(session, progress) else []
    fresh = {check.id: collect(session, check) for check in case.checks if check.id in explained}
    queries = session.warehouse.log[asked:]
    step.queries = [query.id for query in queries]
    with store.edit(case_id) as (case, progress):
        if not case.steps[number - 1].outcome:
            case.steps[number - 1] = step
            if finding:
                _held(progress.held).take(finding)
                case.evidence = [fresh.get(found.check, found) for found in case.evidence]
            store.put_queries(case_id, queries)
            charge(case, Cost(warehouse_queries=len(queries)), started, stage=STAGE, queries=queries)
            note(case, STAGE, f"Step {number}: {step.outcome}")


def _held(held: Held | None) -> Held:
    return held or Held(findings=[], checks=[])


def _read(tools: Tools, step: InvestigatorStep) -> tuple[str, Json]:
    match step.tool:
        case "lineage":
            found = tools.lineage(**step.arguments)
            return f"Read the lineage of {found['asset']}.", found
        case "schema":
            found = tools.schema(**step.arguments)
            return f"Read the schema of {found['asset']}.", found
        case "code_changes":
            found = tools.code_changes()
            return f"Read {count(len(found['changes']), 'code change')}.", found
        case "post_mortems":
            found = tools.post_mortems(**step.arguments)
            return f"Read {count(len(found['post_mortems']), 'post-mortem')}.", found
    found = tools.aggregate(**step.arguments)
    return f"Ran an aggregate, which gave {count(len(found['rows']), 'row')}.", found


def _ask(
    settings: Settings, store: Store, case: Case, held: Held, number: int
) -> tuple[InvestigatorStep, Cost]:
    def stop(reason: str) -> InvestigatorStep:
        return InvestigatorStep(number=number, tool="stop", outcome=f"Stopped: {reason}")

    if not (unproven := held.unproven):
        return stop("every check is explained."), Cost()
    stuck = [found for found in held.findings if set(found.checks) & {*unproven}]
    open_part = {
        "checks": [check for check in case.checks if check.id in unproven],
        "slices": slices_of(stuck, unproven),
        "changes": changes_of(stuck),
        "ruled_out": [suspect for found in stuck for suspect in found.ruled_out],
    }
    cleared = gate.outbound(case.model_copy(update=open_part), "llm")
    messages = investigator.transcript(cleared, settings.investigator.max_steps)
    if budget := _spent(settings, case.steps, messages):
        return stop(f"it reached its budget of {budget}."), Cost()
    try:
        reply = Providers(settings.llm, store).complete(
            investigator.SYSTEM, messages, investigator.SCHEMA, max_tokens=investigator.MAX_TOKENS
        )
    except NoProviderError as error:
        return stop(f"no model answered. {error}"), error.cost
    step = InvestigatorStep(
        number=number,
        model=reply.model,
        tokens=reply.input_tokens + reply.output_tokens,
        usd=reply.usd,
        failovers=reply.failovers,
    )
    try:
        call = investigator.Call.model_validate_json(reply.text)
    except ValidationError:
        step.outcome = "The reply was not a call of one of the tools."
        return step, reply.cost
    step.tool, step.thought = call.tool, scrub(call.label)[:MAX_THOUGHT]
    # One character past the limit is kept, so that SQL is refused for its length and never run cut short.
    step.arguments = each_text(call.arguments, lambda text: scrub(text)[: MAX_LENGTH + 1])
    if call.tool == "stop":
        step.outcome = "Stopped: the model had nothing more to try."
    return step, reply.cost


def _spent(settings: Settings, steps: list[InvestigatorStep], messages: list[Message]) -> str:
    """The budget that one more turn would pass. Its price is judged by the turn before."""
    budget = settings.investigator
    characters = len(investigator.SYSTEM) + sum(len(message.text) for message in messages)
    tokens = characters // CHARACTERS_A_TOKEN + investigator.MAX_TOKENS + settings.llm.thinking_tokens
    usd = steps[-1].usd / steps[-1].tokens * tokens if steps and steps[-1].tokens else 0.0
    if len(steps) >= budget.max_steps:
        return f"{count(budget.max_steps, 'step')} (`investigator.max_steps`)"
    if sum(step.tokens for step in steps) + tokens > budget.max_tokens:
        return f"{count(budget.max_tokens, 'token')} (`investigator.max_tokens`)"
    if sum(step.usd for step in steps) + usd > budget.max_usd:
        return f"${budget.max_usd:g} (`investigator.max_usd`)"
    return ""
