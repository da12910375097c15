"""The code blocks of the manual, so that tests run what readers copy."""

import re

from tests.support.tools import ROOT, run


def blocks(page, language):
    """The text of each fenced block in that language. `page` is relative to the checkout."""
    text = (ROOT / page).read_text("utf-8")
    found = re.findall(rf"^```{re.escape(language)}\n(.*?)^```", text, re.M | re.S)
    assert found, f"{page} has no {language} block"
    return found


def check_transcript(block, folder):
    """Each `$` line of a console block prints the lines below it."""
    for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
        command, shown = step.split("\n", 1)
        assert run(command, folder, status=int(": error: " in shown)) == shown
