"""Each model provider: its key, its model, its breaker and its price. No tokens are spent."""

import time
from dataclasses import replace

from rootcase.cases.wording import listed
from rootcase.config.llm import ANTHROPIC
from rootcase.connectors.llm.providers import api_of
from rootcase.connectors.llm.traffic import Traffic
from rootcase.connectors.llm.turn import CallFailed, Provider, listed_providers
from rootcase.starter.doctor.parts import TIMEOUT_SECONDS, Health, Setup, Status


def llm(setup: Setup) -> Health:
    providers = listed_providers(setup.settings.llm)
    if not providers:
        fix = "Set ANTHROPIC_API_KEY to have Claude do it, or list a server under [[llm.endpoints]]."
        return Health("off", "A template writes each diagnosis.", fix)
    found = [_health(provider, setup) for provider in providers]
    details = [health.detail for health in found]
    if unpriced := list(dict.fromkeys(provider.model for provider in providers if not provider.price)):
        details.append(f"No money budget counts {listed(unpriced)}: [llm.prices] gives no price.")
    # While one provider may answer, the failure of another only shortens the list.
    statuses = {health.status for health in found}
    status: Status = statuses.pop() if len(statuses) == 1 else "warning"
    fixes = dict.fromkeys(health.fix for health in found if health.fix)
    return Health(status, " ".join(dict.fromkeys(details)), " ".join(fixes))


def _health(provider: Provider, setup: Setup) -> Health:
    if provider.lacks_key:
        return Health("failed", f"{provider.title} has no key.", f"Set {provider.key_variable}.")
    try:
        known = api_of(provider).lists_model(replace(provider, timeout_seconds=TIMEOUT_SECONDS))
    except CallFailed as failure:
        return _failed(provider, failure)
    if not known:
        problem = f"{provider.title} does not list the model {provider.model}."
        if provider.name != ANTHROPIC:
            fix = "Check its `model`."
        elif provider.model == setup.settings.llm.model:
            fix = "Check ROOTCASE_LLM_MODEL."
        else:
            fix = "Check `llm.fallback_models`."
        if provider.base_url:
            return Health("warning", problem, f"{fix} A server may serve a model without listing it.")
        return Health("failed", problem, fix)
    if setup.store and (paused := Traffic(setup.settings.llm, setup.store, time.time).paused(provider)):
        return Health("warning", f"{provider.label}: {paused}", "It is asked again when the pause ends.")
    return Health("ok", f"{provider.label} is available.")


def _failed(provider: Provider, failure: CallFailed) -> Health:
    variable = provider.key_variable
    address = "ANTHROPIC_BASE_URL" if provider.name == ANTHROPIC else f"the `base_url` of {provider.name}"
    match failure.status:
        case 401 | 403 if variable:
            return Health("failed", f"{provider.title} rejected the key.", f"Set {variable} to a valid one.")
        case 401 | 403:
            return Health(
                "failed", f"{provider.title} asks for a key.", "Name its variable in `api_key_env`."
            )
        case 404:
            fix = f"Check {address}, which usually ends in /v1."
            return Health("warning", f"{provider.title} has no list of models.", fix)
        case None:
            fix = f"Check the network and {address}."
            pasted = f" Check that {variable} was pasted whole." if variable else ""
            return Health("failed", f"{provider.title} could not be reached.", fix + pasted)
    return Health("warning", str(failure), "Try again later. Until then, it is passed over.")
