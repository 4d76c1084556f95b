"""Writes the tables of commands and settings in docs/reference.md, from the code."""

import inspect
import json
import re
from itertools import takewhile
from pathlib import Path
from typing import get_args

import typer
from pydantic import BaseModel, SecretStr

from rootcase.config.settings import VARIABLES, Settings
from rootcase.starter.cli import app

PAGE = Path(__file__).parents[2] / "docs" / "reference.md"
SHARED = {"project", "as_json", "profiles_dir", "profile", "target", "target_path"}


def commands(group=None, prefix=""):
    """Each command, with its full name."""
    group = group or typer.main.get_command(app)
    for name in group.list_commands(None):
        if hasattr(command := group.get_command(None, name), "commands"):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def _command_rows():
    yield from ("| Command | Does |", "|---|---|")
    for name, command in commands():
        own = [each for each in command.params if each.name not in SHARED or name in ("demo", "eval")]
        arguments = [each.metavar for each in own if each.param_type_name == "argument"]
        options = [
            f"<br>`{' '.join(filter(None, (', '.join(each.opts + each.secondary_opts), each.metavar)))}`"
            f" {each.help}{_default(each.default)}"
            for each in own
            if each.param_type_name == "option" and each.name != "as_json"
        ]
        marked = " *dbt*" * any(each.name == "target" for each in command.params)
        yield f"| `{' '.join([name, *arguments])}`{marked} | {command.help}{''.join(options)} |"


def _default(value):
    return f" Default: `{value}`." if value else ""


def _settings(model, prefix=""):
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from _settings(field.annotation, f"{prefix}{name}.")
        elif name != "project_dir":
            source = "".join(map(inspect.getsource, takewhile(lambda c: c is not BaseModel, model.__mro__)))
            told = re.search(rf'(?m)^    {name}: .*\n(?: {{8}}.*\n|    [])]\n)*    """([^"]+)"""', source)
            yield prefix + name, field, told[1] if told else ""


def _setting_rows():
    variables = {key: name for name, key in VARIABLES.items()}
    yield from ("| Key | Variable | Default | |", "|---|---|---|---|")
    for key, field, meaning in _settings(Settings):
        given = not field.is_required() and field.default not in (None, [], {})
        cells = (
            "" if SecretStr in get_args(field.annotation) else key,
            variables.get(key),
            given and json.dumps(field.default).replace('"', ""),
        )
        meaning = " ".join(meaning.split())
        yield f"| {' | '.join(f'`{cell}`' if cell else '' for cell in cells)} | {meaning} |"


def written():
    text = PAGE.read_text(encoding="utf-8")
    for name, rows in (("commands", _command_rows()), ("settings", _setting_rows())):
        block = "\n".join([f"<!-- {name} -->", *rows, "<!-- end -->"])
        text = re.sub(rf"(?s)<!-- {name} -->.*?<!-- end -->", lambda _, block=block: block, text)
    return text


if __name__ == "__main__":
    PAGE.write_text(written(), encoding="utf-8")
