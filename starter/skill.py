"""The Agent Skill that is installed with the package."""

from importlib.resources import files

NAME = "incident-triage"
FILE_NAME = "SKILL.md"


def skill_text() -> str:
    return (files("rootcase.skills") / NAME / FILE_NAME).read_text(encoding="utf-8")
