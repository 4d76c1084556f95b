"""Runs the parts' checks in order, and prints what they found."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from textwrap import indent

from rootcase.cases.wording import count, listed
from rootcase.config.settings import SECRETS
from rootcase.errors import TransientError, UserError
from rootcase.starter.cli.invocation import FAILING, WELL
from rootcase.starter.cli.output.page import Page
from rootcase.starter.cli.output.streams import Output
from rootcase.starter.doctor import (
    alerts,
    datahub,
    github,
    guardrail,
    llm,
    local,
    remedies,
    services,
    slack,
    store,
)
from rootcase.starter.doctor.parts import Health, Setup

_STYLES = {"ok": "green", "warning": "yellow", "failed": "red", "off": "dim", "skipped": "dim"}
# A shorter value would be found in ordinary words, and blanking those would give it away.
_MIN_SECRET_LENGTH = 8


@dataclass(frozen=True)
class Part:
    name: str
    check: Callable[[Setup], Health]
    needs: tuple[str, ...] = ("settings",)
    """Earlier parts. If one has failed or is off, this one is not checked, so a fault is reported once."""


PARTS = (
    Part("settings", local.settings, ()),
    Part("project", local.project),
    Part("artifacts", local.artifacts, ("project",)),
    Part("warehouse", local.warehouse, ("artifacts",)),
    Part("playbooks", local.playbooks, ("artifacts",)),
    Part("store", store.store),
    Part("baseline", local.baseline, ("artifacts", "store")),
    Part("guardrail", guardrail.guardrail, ("warehouse", "store")),
    Part("temporal", services.temporal, ("store",)),
    Part("catalog", datahub.catalog),
    Part("webhook", datahub.webhook),
    Part("trigger", datahub.trigger, ("store", "catalog")),
    Part("llm", llm.llm),
    Part("github", github.github),
    Part("slack", slack.slack),
    Part("alerts", alerts.alerts),
    Part("remedies", remedies.remedies),
    Part("traces", services.traces, ()),
)


def examine(setup: Setup, names: Sequence[str] = ()) -> Iterator[tuple[str, Health]]:
    """The health of the named parts and of those that they need. With no names, of all."""
    known = [part.name for part in PARTS]
    wanted = set(names or known)
    if unknown := sorted(wanted - set(known)):
        raise UserError(f"There is no part {unknown[0]!r}.", f"The parts are: {', '.join(known)}.")
    for part in reversed(PARTS):
        if part.name in wanted:
            wanted.update(part.needs)
    return run_parts([part for part in PARTS if part.name in wanted], setup)


def run_parts(parts: Sequence[Part], setup: Setup) -> Iterator[tuple[str, Health]]:
    passed_on: dict[str, Health] = {}
    for part in parts:
        if inherited := next((passed_on[name] for name in part.needs if name in passed_on), None):
            health = passed_on[part.name] = inherited
        else:
            health = _attempt(part.check, setup)
            if health.status == "failed":
                passed_on[part.name] = Health("skipped", f"Waits for `{part.name}` to be fixed.")
            elif health.status == "off":
                passed_on[part.name] = Health("off", f"`{part.name}` is off.")
        yield part.name, health


def _attempt(check: Callable[[Setup], Health], setup: Setup) -> Health:
    try:
        health = check(setup)
    except UserError as error:
        health = Health("failed", error.problem, error.fix)
    except TransientError as error:
        health = Health("failed", str(error), "Check that it is up and free, then try again.")
    return replace(health, detail=_without_secrets(health.detail), fix=_without_secrets(health.fix))


def _without_secrets(text: str) -> str:
    """A server's error can quote what it was sent."""
    for name, value in os.environ.items():
        secret = name in SECRETS or name.startswith("DBT_ENV_SECRET_")
        if secret and len(value.strip()) >= _MIN_SECRET_LENGTH:
            text = text.replace(value.strip(), f"${name}")
    return text


def report(out: Output, results: Iterable[tuple[str, Health]]) -> int:
    """Print each result as it comes. Returns the exit status."""
    found = {}
    for name, health in results:
        found[name] = health
        with out.page() as page:
            _show(page, name, health)
    failed = [name for name, health in found.items() if health.status == "failed"]
    warnings = sum(health.status == "warning" for health in found.values())
    out.answer({"ok": not failed, "parts": [{"part": name, **asdict(each)} for name, each in found.items()]})
    with out.page() as page:
        page.verbatim("")
        if failed:
            page.say(f"Failed: {listed(failed, len(PARTS))}.", "red", indent=0)
        elif warnings:
            page.say(f"Nothing failed. {count(warnings, 'warning')}.", "yellow", indent=0)
        else:
            page.say("All is well.", "green", indent=0)
    return FAILING if failed else WELL


def _show(page: Page, name: str, health: Health) -> None:
    prefix = f"{name:<10} {health.status:<8} "
    page.hang(prefix, health.detail, _STYLES[health.status])
    page.hang(" " * len(prefix), health.fix, "dim" if health.status == "off" else "")
    if health.grants:
        page.hang(" " * len(prefix), "Rootcase needs no more than this role:", "dim")
        page.verbatim(indent(health.grants, " " * len(prefix)))
