"""Holds the manual to the code: its links, paths, commands, flags and settings."""

import re
from pathlib import Path

from rootcase.config.settings import Settings
from support import reference

ROOT = Path(__file__).parent.parent
DOCS = sorted(ROOT.glob("docs/*.md"))
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in (ROOT / "README.md", ROOT / "AGENTS.md", *DOCS, *ROOT.glob("skills/*/SKILL.md"))
}
MANUAL = "\n".join(PAGES[path] for path in DOCS)
FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)


COMMANDS = {
    name: {flag for each in command.params for flag in each.opts + each.secondary_opts}
    for name, command in reference.commands()
}


def links(text):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", text))


def anchors(text):
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def code(text):
    """Each line of a block, and each span."""
    return "\n".join(FENCED.findall(text)).splitlines() + re.findall(r"`([^`]+)`", FENCED.sub("", text))


def test_links_lead_to_a_file_and_a_heading():
    broken = []
    for page, text in PAGES.items():
        for name, anchor in links(text):
            target = (page.parent / name).resolve() if name else page
            if not target.exists() or (anchor and anchor not in anchors(PAGES.get(target, ""))):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {ROOT / name for name, _ in links(PAGES[ROOT / "README.md"])}
    assert [page.name for page in DOCS if page not in listed] == []


def test_paths_of_the_repository_exist():
    folders = "activities|cases|config|connectors|console|deploy|patrolling|proof|remedies|runtime|scenarios|"
    folders += "starter|telemetry|tests|warehouse|workflows"
    named = {span for text in PAGES.values() for span in code(text)}
    paths = [span for span in named if re.fullmatch(rf"({folders})/[a-z0-9_./*-]*", span)]
    assert paths
    assert [path for path in paths if not any(ROOT.glob(path))] == []


def test_the_reference_is_what_the_code_says():
    assert PAGES[reference.PAGE] == reference.written()


def test_every_example_names_a_command_and_its_flags():
    examples = [
        (page.name, words)
        for page, text in PAGES.items()
        for line in code(text)
        for words in re.findall(r"(?:^ *|[;&] |server |\.\.\. )(?:rootcase|\./run) ([a-z][^#|&;]*)", line)
        if words.split()[0] not in ("test", "tool")
    ]
    wrong = []
    for page, words in examples:
        name = next((name for name in COMMANDS if f"{words} ".startswith(f"{name} ")), None)
        if name is None or set(re.findall(r"--[a-z-]+", words)) - COMMANDS[name] - {"--help"}:
            wrong.append(f"{page}: {words}")
    assert examples
    assert wrong == []


def test_every_setting_that_a_page_names_exists():
    keys = re.findall(r"`([a-z_]+)\.([a-z_]+)`", MANUAL)
    sections = {name: field.annotation for name, field in Settings.model_fields.items()}
    known = [(section, key) for section, key in keys if section in sections and key not in ("py", "db")]
    assert known
    assert [(section, key) for section, key in known if key not in sections[section].model_fields] == []
