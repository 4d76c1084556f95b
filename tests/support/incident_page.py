"""What the tests of the incident page share."""

from rootcase.cases.models.progress import Progress

FILED = Progress(has_evidence=True, outcome=["c0ffee12"], revision=1, filed=1)


def drawn(page, selector):
    """The first line of each label on the canvas, which Cytoscape keeps on its container."""
    page.wait_for_selector(".graph canvas")
    script = "(graph, selector) => graph._cyreg.cy.nodes(selector).map((node) => node.data('label'))"
    return sorted(label.split("\n")[0] for label in page.locator(".graph").evaluate(script, selector))


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
