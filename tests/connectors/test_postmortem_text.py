"""An editor that saves a note may spell the rest of the page in its own way."""

import pytest

from rootcase.connectors.datahub.postmortems.text import split, words

OWN = "## Cause\n\n- café.tips has 68 copies, where day \\>= 3\n\n"


@pytest.mark.parametrize(
    ("written", "saved"),
    [
        ("\\>", "&gt;"),
        ("é", "e\u0301"),
        ("## Notes", "&nbsp;\n\n<br>\n\n## Notes&nbsp;"),
        ("## Notes", "## **Notes:**"),
        ("## Notes", "Notes\r\n-----\r"),
    ],
)
def test_respelled_markup_is_no_edit(written, saved):
    own, notes = split(f"{OWN}## Notes\n\nAsk the vendor.".replace(written, saved))
    assert (words(own), notes) == (words(OWN), "Ask the vendor.")
    assert words(own) != words(OWN.replace("68", "69"))
