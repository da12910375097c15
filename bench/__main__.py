"""`./dev bench [TOPIC...]`: runs each module here that has a `run`, and prints a table."""

import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory


def main(topics: list[str]) -> int:
    missed = 0
    for topic in topics or sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py")):
        run = getattr(import_module(f"bench.{topic}"), "run", None)
        if run is None:
            continue
        print(f"\n## {topic}\n\n| Work | Result | Target |\n|---|---|---|")
        with TemporaryDirectory() as work:
            for row in run(Path(work)):
                verdict = "" if row.holds else " **missed**"
                print(f"| {row.work} | {row.result} | {row.target}{verdict} |", flush=True)
                missed += not row.holds
    print(f"\n{missed} targets missed")
    return 0


sys.exit(main(sys.argv[1:]))
