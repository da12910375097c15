"""The code blocks of the manual, so that tests run what readers copy."""

import re

from tests.support.tools import ROOT


def blocks(page, language):
    """The text of each fenced block in that language. `page` is relative to the checkout."""
    text = (ROOT / page).read_text("utf-8")
    found = re.findall(rf"^```{re.escape(language)}\n(.*?)^```", text, re.M | re.S)
    assert found, f"{page} has no {language} block"
    return found
