"""What memory had to say of a case, in the words that the terminal, the timeline and Slack share."""

from rootcase.cases.models.finding import Recall


def recalled(recall: Recall) -> str:
    kind = "An earlier incident" if recall.same_asset else "A look-alike"
    shares = f" ({recall.shares})" if recall.shares else ""
    if recall.same_cause:
        outcome = "had this same cause"
    elif recall.proved or recall.verified:
        outcome = "pointed to where a cause was found"
    else:
        outcome = "was recalled, but no cause was found where it pointed"
    title = f" That incident: {recall.title}" if recall.title else ""
    return f"{kind}{shares} {outcome}.{title}"


def lessons(recall: Recall) -> list[str]:
    """What was decided about the earlier incident, and what fixed it."""
    known = {"Its verdict": recall.verdict, "Its remedy": recall.remedy}
    return [f"{name}: {text}" for name, text in known.items() if text]
