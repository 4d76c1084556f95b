"""What the guardrail kept out of the catalog."""

from datetime import datetime

from rootcase.cases.models.finding import Record


class Refusal(Record):
    """A write-up that was withheld. It holds none of the write-up."""

    asset: str
    tags: list[str]
    reason: str
    at: datetime
