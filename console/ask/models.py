"""A question and its answer, as the API and `rootcase ask --json` have them."""

from typing import Literal

from pydantic import BaseModel, Field

MAX_QUESTION = 500

Tool = Literal[
    "pii", "labelled", "owner", "owned_by", "unowned", "why", "impact", "upstream",
    "describe", "columns", "search", "open", "verdicts", "history", "promoted",
]  # fmt: skip


class Question(BaseModel):
    text: str = Field(max_length=MAX_QUESTION)
    lang: str | None = Field(None, max_length=35, description="Used when the text does not show its own.")
    asset: str | None = Field(None, max_length=1000, description="What `this table` means.")
    column: str | None = Field(None, max_length=500, description="What `this column` means.")
    case: str | None = Field(None, max_length=200, description="The case that is on screen.")


class Link(BaseModel):
    urn: str
    name: str
    type: str
    url: str | None = Field(description="Its page in DataHub, when that has a known address.")


class Answer(BaseModel):
    answer: str = Field(description="Plain text, in lines.")
    language: str
    understood: bool
    intent: Tool | None = None
    assets: list[str] = []
    links: list[Link] = []
    cases: list[str] = []
    examples: list[str] = []
    chosen_by: str = Field("rules", description="`rules`, or the model that picked the tool.")
    warnings: list[str] = []
