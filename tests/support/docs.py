"""The code blocks of the manual, so that tests run what readers copy."""

import re

from tests.support.tools import ROOT, run


def blocks(page, language):
    """The text of each fenced block in that language. `page` is relative to the checkout.

    With `#Title` after it, only the blocks from that heading on are given.
    """
    path, _, title = page.partition("#")
    text = (ROOT / path).read_text("utf-8")
    text = text[text.index(f"# {title}\n") :] if title else text
    found = re.findall(rf"^```{re.escape(language)}\n(.*?)^```", text, re.M | re.S)
    assert found, f"{page} has no {language} block"
    return found


def check_transcript(block, folder):
    """Each `$` line of a console block prints the lines below it."""
    for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
        command, shown = step.split("\n", 1)
        assert run(command, folder, status=int(": error: " in shown)) == shown
