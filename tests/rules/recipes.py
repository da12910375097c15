"""The code blocks of each section of the page of recipes."""

import re

from tests.support.tools import ROOT, run


def recipe(title, language):
    text = (ROOT / "docs" / "recipes.md").read_text("utf-8")
    section = text.split(f"\n## {title}\n")[1].partition("\n## ")[0]
    return re.search(rf"^```{language}\n(.*?)^```", section, re.M | re.S)[1]


def follow(title, folder, env=None):
    """Runs a recipe's shell block, and gives what it printed."""
    return run(["sh", "-ec", recipe(title, "sh")], folder, env=env)
