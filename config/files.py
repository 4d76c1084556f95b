"""The one place that reads users' files."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from rootcase.errors import UserError

MEGABYTE = 1024 * 1024
MAX_YAML_DEPTH = 40
MAX_YAML_VALUES = 100_000
"""Counted with aliases expanded, which is what makes a small file large."""

_TAG = "tag:yaml.org,2002:"
_MAX_NAME_BYTES = 255
CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019"


def in_any_case(folder: Path, name: str) -> Path:
    """Windows and macOS ignore letter case, so `Playbooks` works there and must not go unread elsewhere."""
    with suppress(OSError):
        if not (folder / name).exists():
            return min((p for p in folder.iterdir() if p.name.lower() == name.lower()), default=folder / name)
    return folder / name


def user_path(given: str | Path, where: str) -> Path:
    """A path that a user wrote, with `~` expanded. As in a shell, an unknown `~name` stays as it is."""
    if "-----BEGIN " in str(given):
        raise UserError(
            f"{where} names no file: it holds PEM text.", "Save that to a file, and give its path."
        )
    if re.search("[\0-\x1f\ud800-\udc7f\udd00-\udfff]", str(given)):
        raise UserError(
            f"{where} has a control character in its path.",
            "Between double quotes a backslash starts an escape, so write the path with forward slashes.",
        )
    path = Path(os.path.expanduser(given))  # noqa: PTH111
    if any(len(os.fsencode(part)) > _MAX_NAME_BYTES for part in path.parts):
        raise UserError(f"{where} has a name of over {_MAX_NAME_BYTES} bytes in its path.", "Shorten it.")
    return path


def read_text(path: Path, *, limit_bytes: int = MEGABYTE) -> str:
    """The file's text, with no byte order mark and with `\\n` line ends."""
    try:
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is not a file.", "Check the path.")
        if path.stat().st_size > limit_bytes:
            raise UserError(f"{path} is over the limit of {limit_bytes // 1024:,} KB.", "Make it smaller.")
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))  # UTF-8, 16 or 32, for any text that starts in ASCII.
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.", "Check its path and permissions.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: the encoding is not UTF-8.", "Save it as UTF-8.") from None
    if "\0" in text:
        raise UserError(f"{path} is not a text file.", "Save it as UTF-8 text.")
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def backup_path(path: Path) -> Path:
    """A name beside a user's file that no earlier copy has."""
    copies = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    return next(copy for copy in copies if not copy.exists())


def pasting_fix(text: str) -> str | None:
    """What to do about the marks that pasting from a web page leaves in a file that does not parse."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("```"):
            return f"Remove the Markdown fence on line {number}."
        if re.search(r"(^|[:=-]) *\xa0", line):
            return f"Replace the no-break space on line {number} with a plain one."
        if re.search(rf"[:=] *\[?[{CURLY_QUOTES}]", line):
            return f"Replace the curly quotes on line {number} with straight ones."
        if re.search(r'[:=] *"([A-Za-z]:|\.{1,2})\\[^\\]', line):
            return f"Write the path on line {number} with forward slashes, or between single quotes."
    return None


def read_json(path: Path, *, limit_bytes: int = MEGABYTE, fix: str = "Correct the file.") -> Any:
    text = read_text(path, limit_bytes=limit_bytes)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{path} is cut off or is not valid JSON (line {error.lineno}).", fix) from None
    except (RecursionError, ValueError):
        raise UserError(f"{path} is nested too deeply or holds too long a number.", fix) from None


class _PlainLoader(yaml.SafeLoader):
    """Reads `NO`, `010`, `12:30` and dates as the text that was typed, which YAML 1.1 does not."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in found if tag in (f"{_TAG}null", f"{_TAG}merge")]
        for first, found in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


for _kind, _pattern in (
    ("bool", r"true|True|TRUE|false|False|FALSE"),
    ("int", r"-?(0|[1-9][0-9]*)"),
    ("float", r"-?(0|[1-9][0-9]*)\.[0-9]+"),
):
    _PlainLoader.add_implicit_resolver(_TAG + _kind, re.compile(f"(?:{_pattern})$"), None)


@dataclass(frozen=True)
class YamlFile:
    """A YAML document that can say on which line each of its values is."""

    data: Any
    root: yaml.Node | None

    def line(self, location: Sequence[str | int]) -> int:
        """The line of the value at these keys and indexes, or of the nearest one around it."""
        return self._find(location)[1]

    def as_typed(self, location: Sequence[str | int]) -> list[str]:
        """The items of the list there, as text: `1.10` and `TRUE` keep their spelling."""
        node, _ = self._find(location)
        return [item.value for item in node.value] if isinstance(node, yaml.SequenceNode) else []

    def _find(self, location: Sequence[str | int]) -> tuple[yaml.Node | None, int]:
        node = self.root
        line = node.start_mark.line if node else 0
        for step in location:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                line = node.start_mark.line
            elif isinstance(node, yaml.MappingNode):
                for key, value in reversed(node.value):  # Merged keys come first, and lose.
                    if key.value == str(step):
                        node, line = value, key.start_mark.line
                        break
        return node, line + 1


def read_yaml(path: Path, *, limit_bytes: int = MEGABYTE) -> Any:
    """Read one of dbt's files by dbt's rules: YAML 1.1, where the last of two equal keys wins."""
    return _load_yaml(path, limit_bytes, strict=False).data


def read_strict_yaml(path: Path, *, limit_bytes: int = MEGABYTE) -> YamlFile:
    """Read one of Rootcase's own files, where a repeated key is a mistake and text stays text."""
    return _load_yaml(path, limit_bytes, strict=True)


def _load_yaml(path: Path, limit_bytes: int, *, strict: bool) -> YamlFile:
    text = read_text(path, limit_bytes=limit_bytes)
    try:
        _check_size(path, text)
        loader = _PlainLoader(text) if strict else yaml.SafeLoader(text)
        root = loader.get_single_node()
        if root is None:
            return YamlFile(None, None)
        if strict:
            _refuse_repeated_keys(path, root)
        return YamlFile(loader.construct_document(root), root)
    except yaml.MarkedYAMLError as error:
        # Not str(error): that quotes the line, which in a profile may hold a password.
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(part for part in (error.context, error.problem) if part)
        line = mark.line + 1 if mark else 1
        tabbed = "\t" in "".join(text.split("\n")[line - 1 : line])
        usual = "Indent with spaces, not tabs." if tabbed else "Check its indentation and quotes."
        fix = pasting_fix(text) or usual
        raise UserError(f"{path}, line {line}: not valid YAML ({problem}).", fix) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # PyYAML raises the last three for a value that does not fit its tag or is no real date.
        problem = str(error).partition("\n")[0]
        raise UserError(f"{path} is not valid YAML: {problem}.", "Correct it.") from None


def _check_size(path: Path, text: str) -> None:
    """Measure the document from its events, before anything is built from it."""
    values = 0
    sizes: dict[str | None, int] = {}
    entered: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(event, yaml.CollectionStartEvent):
            entered.append((event.anchor, values))
            sizes[event.anchor] = MAX_YAML_VALUES  # An alias inside its own anchor has no end.
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = entered.pop()
            sizes[anchor] = values - before
        elif isinstance(event, yaml.AliasEvent):
            values += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            values += 1
        where = f"{path}, line {event.start_mark.line + 1 if event.start_mark else 1}"
        if len(entered) > MAX_YAML_DEPTH:
            raise UserError(f"{where}: nested more than {MAX_YAML_DEPTH} levels deep.", "Flatten it.")
        if values > MAX_YAML_VALUES:
            raise UserError(
                f"{where}: more than {MAX_YAML_VALUES:,} values once aliases are expanded.",
                "Split the file, or use fewer aliases.",
            )


def _refuse_repeated_keys(path: Path, root: yaml.Node) -> None:
    pending = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.SequenceNode):
            pending.extend(node.value)
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if str(key.value) in seen:
                    raise UserError(
                        f"{path}, line {key.start_mark.line + 1}: `{key.value}` is given twice.",
                        "Remove one, or start a new list item with `-`.",
                    )
                seen.add(str(key.value))
                pending.append(value)


def keep_private(folder: Path) -> None:
    """Closes a folder and the files in it to other users. A mount that refuses is left as it is."""
    for path in (folder, *folder.iterdir()):
        with suppress(OSError):
            if not path.is_symlink() and (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o700)
