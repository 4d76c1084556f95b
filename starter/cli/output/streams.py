"""Where a command's words go: its result to standard output, and all else to standard error."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from rich.console import Console

from rootcase.starter.cli.output.page import WIDTH, Page, plain


class Output:
    def __init__(self, stdout: TextIO, stderr: TextIO, as_json: bool) -> None:
        self.as_json = as_json
        self.stdout = stdout
        self._stderr = stderr
        self._answered = False

    def answer(self, result: Mapping[str, Any]) -> None:
        """The command's one JSON object. Does nothing without `--json`."""
        if self.as_json and not self._answered:
            self._answered = True
            _write(self.stdout, json.dumps(result, indent=2) + "\n")

    @contextmanager
    def page(self) -> Iterator[Page]:
        """The command's result, for a person. It is dropped with `--json`."""
        page = _new_page()
        yield page
        if not self.as_json:
            _show(self.stdout, page)

    def exactly(self, text: str) -> None:
        """The command's result, byte for byte, for another program. It is dropped with `--json`."""
        if self.as_json:
            return
        if self.stdout.isatty():
            _write(self.stdout, plain(text))
        else:
            with suppress(BrokenPipeError):
                self.stdout.buffer.write(text.encode())
                self.stdout.buffer.flush()

    @contextmanager
    def aside(self) -> Iterator[Page]:
        page = _new_page()
        yield page
        _show(self._stderr, page)

    def progress(self, stage: str, text: str) -> None:
        with self.aside() as page:
            page.hang(f"{stage:<13} ", text)

    def note(self, text: str) -> None:
        with self.aside() as page:
            page.say(text, "yellow", indent=0)

    def error(self, message: str) -> None:
        # Left unwrapped, so that a path in it can be copied and a log can be searched for it.
        with self.aside() as page:
            page.verbatim(f"Error: {message}", "red")
        self.answer({"error": message})

    def is_interactive(self) -> bool:
        return not self.as_json and os.isatty(0) and self.stdout.isatty()


def _new_page() -> Page:
    return Page(max(40, min(WIDTH, shutil.get_terminal_size().columns)))


def _show(stream: TextIO, page: Page) -> None:
    console = Console(file=stream, soft_wrap=True)
    if not console.is_terminal:
        _write(stream, "".join(f"{line.plain}\n" for line in page.lines))
        return
    with console.capture() as capture:
        for line in page.lines:
            console.print(line)
    _write(stream, capture.get())


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except BrokenPipeError:
        # The reader has seen enough. The command still finishes, and its exit status stands.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
