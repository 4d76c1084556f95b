"""A question and its answer, as the API and `rootcase ask --json` have them."""

from typing import Literal

from pydantic import BaseModel, Field

from rootcase.cases.models.case import Status

MAX_QUESTION = 500
MAX_REMEMBERED = 300

Tool = Literal[
    "pii", "labelled", "owner", "owned_by", "unowned", "why", "impact", "upstream", "depends",
    "describe", "columns", "search", "open", "verdicts", "history", "promoted",
]  # fmt: skip


class Condition(BaseModel):
    on: Literal["pii", "owned", "owner", "label", "schema", "platform"]
    names: list[str] = []
    """Any one of them will do."""
    negated: bool = False


class Query(BaseModel):
    """How a question was read. The answer follows from this alone."""

    tool: Tool
    assets: list[str] = []
    """URNs."""
    ends: tuple[list[str], list[str]] | None = None
    """For `depends`, the URNs of what is asked to be upstream, and downstream."""
    column: str | None = None
    check: str | None = None
    case: str | None = None
    kind: str | None = None
    """Of the assets that are asked for."""
    conditions: list[Condition] = Field([], max_length=10)
    statuses: list[Status] = []
    words: str = ""
    """What was searched for."""
    direct: bool = False
    failed: bool = False
    """Whether it asks why something failed, and not why it is wrong or late."""


class Context(BaseModel):
    query: Query
    listed: list[str] = Field([], max_length=MAX_REMEMBERED)
    cases: list[str] = Field([], max_length=MAX_REMEMBERED)


class Question(BaseModel):
    text: str = Field(max_length=MAX_QUESTION)
    lang: str | None = Field(None, max_length=35, description="Used when the text does not show its own.")
    asset: str | None = Field(None, max_length=1000, description="What `this table` means.")
    column: str | None = Field(None, max_length=500, description="What `this column` means.")
    case: str | None = Field(None, max_length=200, description="The case that is on screen.")
    context: Context | None = Field(None, description="The last answer's, for a follow-up.")


class Link(BaseModel):
    urn: str
    name: str
    type: str
    url: str | None = Field(description="Its page in DataHub, when that has a known address.")


class Answer(BaseModel):
    answer: str = Field(description="Plain text, in lines.")
    language: str
    understood: bool
    reading: str = Field("", description="How the question was read. It is the answer's first line too.")
    context: Context | None = None
    intent: Tool | None = None
    assets: list[str] = []
    links: list[Link] = []
    cases: list[str] = []
    examples: list[str] = []
    chosen_by: str = Field("rules", description="`rules`, or the model that reworded the question.")
    warnings: list[str] = []
