import json
import re

import pytest

from rootcase.console.app import STATIC

LANGUAGES = ("es", "fr", "de", "zh-Hans")


def catalogue(language):
    return {
        (path.name, key): text
        for path in (STATIC / "i18n" / language).glob("*.json")
        for key, text in json.loads(path.read_text(encoding="utf-8")).items()
    }


def placeholders(strings):
    return {key: set(re.findall(r"\{(\w+)\}", text)) for key, text in strings.items()}


def scripts():
    paths = [*STATIC.glob("*.js"), *STATIC.glob("views/*.js")]
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_catalogue_has_the_keys_and_placeholders_of_english(language):
    strings, english = catalogue(language), catalogue("en")
    assert placeholders(strings) == placeholders(english)
    assert all(text.strip() for text in strings.values())
    assert sum(strings[key] == english[key] for key in english) < len(english) / 5


def test_every_key_that_a_script_names_exists_once():
    keys = [key for _, key in catalogue("en")]
    named = set(re.findall(r'\bt\("([\w.-]+)"', scripts()))
    assert len(keys) == len(set(keys))
    assert named
    assert {key for key in named if key not in keys and f"{key}.other" not in keys} == set()


def test_no_script_parses_text_as_html():
    assert re.findall(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|DOMParser", scripts()) == []
