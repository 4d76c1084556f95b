"""One comment on a pull request, kept up to date. It holds no warehouse rows."""

import os
import re
from collections.abc import Iterator

from rootcase.cases.scrub import scrub
from rootcase.config.settings import GitHubSettings, Settings
from rootcase.connectors.github.client import connect
from rootcase.connectors.github.markdown import block, body, prose
from rootcase.connectors.github.markers import digest
from rootcase.errors import UserError
from rootcase.preview.report import Preview
from rootcase.preview.wording import sections, verdict
from rootcase.warehouse.dbt.config import read_project_file


class Comment:
    def __init__(self, settings: Settings, number: int | None) -> None:
        """In GitHub Actions, the repository and the pull request are the workflow's."""
        repo = settings.github.repo or os.environ.get("GITHUB_REPOSITORY")
        ref = re.fullmatch(r"refs/pull/(\d+)/\w+", os.environ.get("GITHUB_REF", ""))
        if not repo or not (settings.github.token or settings.github.app_id):
            raise UserError(
                "--comment needs a GitHub repository and a token.",
                "Set ROOTCASE_GITHUB_REPO and GITHUB_TOKEN.",
            )
        if not (number := number or (int(ref[1]) if ref else None)):
            raise UserError("--comment does not know the pull request.", "Name it with --pr NUMBER.")
        self._github = GitHubSettings.model_validate(dict(settings.github) | {"repo": repo})
        self._number = number
        # A repository may hold several projects, each with its own comment.
        self._marker = (
            f"<!-- rootcase check={digest(read_project_file(settings.project_dir).get('name'))} -->"
        )

    def report(self, preview: Preview) -> None:
        self._put(_blocks(preview))

    def could_not(self, reason: str) -> None:
        """Or the verdict on an earlier commit would stand."""
        self._put(iter([f"**Rootcase could not check this commit.** {prose(scrub(reason))}"]))

    def _put(self, blocks: Iterator[str]) -> None:
        text = body([self._marker, *blocks], "The rest was cut to fit. `rootcase check` has it all.")
        with connect(self._github) as hub:
            ours = (
                each for each in hub.own_comments(self._number) if (each.body or "").startswith(self._marker)
            )
            if (found := next(ours, None)) is None:
                hub.comment(self._number, text)
            elif found.body != text:
                hub.edit_comment(found, text)


def _blocks(preview: Preview) -> Iterator[str]:
    yield f"**Rootcase:** {prose(verdict(preview))}"
    for heading, items in sections(preview):
        yield f"#### {heading}"
        for item in items:
            yield "\n".join(
                [f"- {prose(scrub(item.text))}", *(f"  - {prose(scrub(each))}" for each in item.details)]
            )
            yield from (block(hunk.diff, "diff") for hunk in item.hunks)
