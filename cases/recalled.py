"""What memory did for a case, in the words that the terminal, the timeline and Slack share."""

from rootcase.cases.finding import Recall
from rootcase.cases.wording import count


def recalled(recall: Recall) -> str:
    kind = "an earlier incident" if recall.same_asset else "a look-alike"
    shares = f" ({recall.shares})" if recall.shares else ""
    queries = count(recall.queries, "query")
    if recall.proved:
        outcome = f"led to the proof in {queries}"
    elif recall.verified:
        outcome = f"led to the cause in {queries}"
    elif recall.same_cause:
        outcome = "named this cause, but proving it took the full search"
    else:
        outcome = f"took {queries}, and did not settle it"
    title = f" That incident: {recall.title}" if recall.title else ""
    return f"The recipe of {kind}{shares} {outcome}.{title}"
