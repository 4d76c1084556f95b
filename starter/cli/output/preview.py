"""What an edit would do."""

from rootcase.preview.report import Preview
from rootcase.preview.wording import sections, verdict
from rootcase.starter.cli.output.page import Page
from rootcase.starter.cli.output.writeup import write_diff


def write_preview(page: Page, preview: Preview) -> None:
    page.heading(verdict(preview), ("bold green", "bold red", "bold yellow")[preview.status])
    for heading, items in sections(preview):
        page.heading(heading)
        for item in items:
            page.bullet(item.text)
            for detail in item.details:
                page.say(detail, indent=4)
            for hunk in item.hunks:
                write_diff(page, hunk.diff)
            for example in item.examples:
                page.hang(f"    {example[:2]}", example[2:], "dim")
