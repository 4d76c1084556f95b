"""The settings that say how remedies are run. Without them, none ever is."""

import re
from typing import Self

from pydantic import Field, model_validator
from pydantic_core import PydanticCustomError

from rootcase.cases.models.remedy import RemedyKind
from rootcase.config.section import Section

MAX_SECONDS = 6 * 3600


class Runner(Section):
    command: list[str] = []
    """A program and its arguments. No shell reads them."""
    webhook: str | None = None
    token_env: str | None = None
    """The variable that holds the webhook's bearer token."""
    timeout_seconds: float = Field(default=600, gt=0, le=MAX_SECONDS)

    @model_validator(mode="after")
    def _is_one_way(self) -> Self:
        if bool(self.command) == bool(self.webhook):
            raise PydanticCustomError("runner", "Give either `command` or `webhook`")
        if self.command and (not self.command[0] or "\0" in "".join(self.command)):
            raise PydanticCustomError("runner", "`command` should be a program and its arguments")
        if self.webhook and not re.fullmatch(r"https?://[^\s/@?#]+([/?]\S*)?", self.webhook):
            raise PydanticCustomError("runner", "`webhook` should be an http(s):// URL with no password")
        return self


class RemedySettings(Section):
    run: dict[RemedyKind, Runner] = {}
    pre_approved: list[RemedyKind] = []
    """These run with no approval when their cause is proven."""

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if missing := [kind for kind in self.pre_approved if kind not in self.run]:
            raise PydanticCustomError(
                "runner", "`pre_approved` names {kind}, so add [remedies.run.{kind}]", {"kind": missing[0]}
            )
        return self
