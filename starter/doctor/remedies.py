"""The commands and webhooks that run remedies. None is called, since that would run it."""

import os
import shutil

from rootcase.cases.wording import listed
from rootcase.starter.doctor.parts import Health, Setup


def remedies(setup: Setup) -> Health:
    settings = setup.settings.remedies
    if not settings.run:
        return Health("off", "No remedy can be run.", "Add [remedies.run.KIND] to rootcase.toml.")
    for kind, runner in settings.run.items():
        for program in runner.command[:1]:
            if not shutil.which(setup.settings.project_dir / program if "/" in program else program):
                problem = f"The command for {kind} starts with {program}, which is not a program."
                return Health("failed", problem, "Correct its path, or make it executable.")
        if runner.token_env and not os.environ.get(runner.token_env, "").strip():
            return Health("failed", f"The webhook for {kind} has no token.", f"Set {runner.token_env}.")
    unasked = f" Pre-approved: {listed(settings.pre_approved, 8)}." if settings.pre_approved else ""
    return Health("ok", f"Can run {listed(list(settings.run), 8)}.{unasked}")
