"""Tables as people have them: a whole build against the plain read of the library that we use."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import openpyxl

from bench.harness import M4_TARGET, Row, at_most, race, speed

ROWS = 400_000
SHEET_ROWS = 20_000
BUILD = "paramgen build m.yaml -o out"
LOADTXT = "import numpy; numpy.loadtxt('t.csv', 'f4', delimiter=',', skiprows=1, {})"
OPENPYXL = (
    "import openpyxl; "
    "list(openpyxl.load_workbook('t.xlsx', read_only=True, data_only=True).active.values)"
)
# For each kind of CSV: the format of a row, the entry's keys, and numpy's arguments.
KINDS = {
    "plain CSV": ("%.6f,%.6f,%.6f,%.6f", "", ""),
    "quoted CSV": ('"%.6f","%.6f","%.6f","%.6f"', "", "quotechar='\"'"),
    "CSV with a date column": (
        "2024-05-01 10:00:00,%.6f,%.6f,%.6f,%.6f",
        "columns: [1, 2, 3, 4]",
        "usecols=(1, 2, 3, 4)",
    ),
    "CSV whose rows end with a comma": ("%.6f,%.6f,%.6f,%.6f,", "", "usecols=(0, 1, 2, 3)"),
}


def run(work: Path) -> Iterator[Row]:
    table = np.random.default_rng(0).standard_normal((ROWS, 4))
    for kind, (row, keys, arguments) in KINDS.items():
        titles = ",".join("tuvwx"[: row.rstrip(",").count(",") + 1])
        np.savetxt(work / "t.csv", table, row, header=titles, comments="")
        yield _against(work, f"{kind}, {ROWS:,} rows", f"t.csv, {keys}", LOADTXT.format(arguments))

    book = openpyxl.Workbook()
    for cells in [list("tuvw"), *table[:SHEET_ROWS].tolist()]:
        book.active.append(cells)
    book.save(work / "t.xlsx")
    yield _against(work, f"workbook, {SHEET_ROWS:,} rows", "t.xlsx", OPENPYXL)

    few, many = (_entry_for_each_column(work, count) for count in (1000, 4000))
    yield at_most("an entry for each column, 4,000 over 1,000", many / few, 6, "times")


def _against(work: Path, kind: str, entry: str, script: str) -> Row:
    (work / "m.yaml").write_text(f"tensors: [{{dtype: float32, file: {entry}}}]\n{M4_TARGET}")
    ours, peer = race([BUILD, shlex.join([sys.executable, "-c", script])], work, rounds=3)
    return speed(kind, ours, "openpyxl" if script == OPENPYXL else "numpy", peer, at_least=0.5)


def _entry_for_each_column(work: Path, count: int) -> float:
    titles = [f"c{n}" for n in range(count)]
    table = np.random.default_rng(0).standard_normal((16, count))
    np.savetxt(work / "t.csv", table, "%.6f", ",", header=",".join(titles), comments="")
    entries = (f"- {{name: {t}, file: t.csv, columns: [{t}], dtype: float32}}\n" for t in titles)
    (work / "m.yaml").write_text(f"tensors:\n{''.join(entries)}{M4_TARGET}")
    return race([BUILD], work, rounds=3)[0].seconds
