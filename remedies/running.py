"""Runs a remedy through the command or the webhook that the user configured for its kind."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import Literal, NamedTuple

from rootcase.cases.models.case import Case
from rootcase.cases.models.proposal import Proposal, proposal_id
from rootcase.cases.models.remedy import Remedy
from rootcase.cases.scrub import MASK
from rootcase.config.remedies import Runner
from rootcase.config.settings import Settings, secret_variables
from rootcase.connectors.guard import gate
from rootcase.warehouse.privacy.redaction import redact_error

READ_BYTES = 16 * 1024
MAX_OUTPUT = 2000
MIN_SECRET_LENGTH = 8
_SECRET_WORDS = ("SECRET", "TOKEN", "PASSWORD", "KEY")


class Ran(NamedTuple):
    status: Literal["applied", "failed", "unknown"]
    outcome: str
    output: str = ""


def remedy_proposal(case: Case, remedy: Remedy) -> Proposal:
    what = [remedy.kind, remedy.cause, remedy.assets, remedy.command, remedy.patch and remedy.patch.diff]
    return Proposal(
        id=proposal_id(case.id, "remedy", remedy.id, json.dumps(what)),
        kind="remedy",
        summary=f"Run the remedy {remedy.id}: {remedy.title.rstrip('.')}.",
        subject=remedy.id,
        value=remedy.kind,
        rank=remedy.rank,
        rank_reason=remedy.rank_reason,
    )


def run_remedy(settings: Settings, case: Case, proposal: Proposal) -> Ran:
    runner = next(each for kind, each in settings.remedies.run.items() if kind == proposal.value)
    facts = _facts(gate.outbound(case, "remedy"), proposal)
    if runner.webhook:
        ran = asyncio.run(_post(runner, runner.webhook, facts))
    else:
        ran = _execute(runner, settings, facts)
    return ran._replace(output=_masked(ran.output, runner))


def _facts(case: Case, proposal: Proposal) -> dict[str, str]:
    remedy = next(each for each in case.remedies if each.id == proposal.subject)
    cause = next((each for each in case.causes if each.key == remedy.cause), None)
    return {
        "case_id": case.id,
        "proposal_id": proposal.id,
        "approved_by": proposal.decided_by or "",
        "remedy": remedy.kind,
        "assets": " ".join(remedy.assets),
        "asset": cause.asset if cause else "",
        "column": (cause and cause.column) or "",
        "grade": cause.grade if cause else "",
        "title": remedy.title,
        "diff": remedy.patch.diff if remedy.patch else "",
    }


def _execute(runner: Runner, settings: Settings, facts: dict[str, str]) -> Ran:
    folder = settings.project_dir
    secrets = secret_variables(settings)
    env = {name: value for name, value in os.environ.items() if name not in secrets}
    env |= {f"ROOTCASE_{key.upper()}": text.replace("\0", "") for key, text in facts.items() if key != "diff"}
    # With files for pipes, neither a flood of output nor a child left behind can block us.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as said:
        given.write(json.dumps(facts).encode())
        given.seek(0)
        try:
            process = subprocess.Popen(
                runner.command,
                cwd=folder,
                env=env,
                stdin=given,
                stdout=said,
                stderr=said,
                start_new_session=True,
            )
        except OSError as error:
            return Ran("failed", f"Cannot run {runner.command[0]}: {error.strerror}.")
        try:
            status = process.wait(runner.timeout_seconds)
            ran = Ran("failed" if status else "applied", f"The command exited with status {status}.")
        except subprocess.TimeoutExpired:
            ran = Ran("failed", f"The command was stopped at its limit of {runner.timeout_seconds:g} s.")
        finally:
            _stop(process)
        start = said.seek(max(0, said.seek(0, os.SEEK_END) - READ_BYTES))
        text = said.read(READ_BYTES).decode(errors="replace")
    # Half of a value would not be recognised, so a line that was cut goes.
    return ran._replace(output=text.partition("\n")[2] if start else text)


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        if sys.platform != "win32":
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()


async def _post(runner: Runner, url: str, facts: dict[str, str]) -> Ran:
    import aiohttp

    headers = {"Idempotency-Key": facts["proposal_id"]}
    if runner.token_env:
        if not (token := os.environ.get(runner.token_env, "").strip()):
            return Ran("failed", f"{runner.token_env} is not set, so nothing was sent.")
        headers["Authorization"] = f"Bearer {token}"
    # The errors' texts are left out, since they hold the URL, which may be a secret.
    try:
        async with (
            asyncio.timeout(runner.timeout_seconds),
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(), trust_env=True) as session,
            session.post(url, json=facts, headers=headers, allow_redirects=False) as answer,
        ):
            text = (await answer.content.read(READ_BYTES)).decode(errors="replace")
            whole = answer.content.at_eof()
    except (aiohttp.ClientConnectorError, ValueError):
        return Ran("failed", "The webhook could not be reached, so nothing was sent.")
    except (aiohttp.ClientError, TimeoutError):
        return Ran("unknown", "The webhook gave no answer, so it may or may not have taken effect.")
    return Ran(
        "applied" if 200 <= answer.status < 300 else "failed",
        f"The webhook answered {answer.status}.",
        text if whole else text.rpartition("\n")[0],
    )


def _masked(text: str, runner: Runner) -> str:
    for name, value in os.environ.items():
        secret = name == runner.token_env or any(word in name.upper() for word in _SECRET_WORDS)
        if secret and len(value.strip()) >= MIN_SECRET_LENGTH:
            text = text.replace(value.strip(), MASK)
    text = "\n".join(redact_error(line) for line in gate.scrub(text).splitlines())
    return "".join(each for each in text if each.isprintable() or each == "\n").strip()[-MAX_OUTPUT:]
