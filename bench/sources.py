"""C sources, MATLAB files and pickles: a whole build against their own library's plain read."""

from __future__ import annotations

import pickle
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.io import savemat

from bench.harness import M4_TARGET, Row, race, speed

_LOADMAT = "import scipy.io; scipy.io.loadmat(path)"
_PARSE = (
    "import io, pcpp, pycparser; text = io.StringIO(); p = pcpp.Preprocessor(); "
    "p.parse(open(path)); p.write(text); pycparser.CParser().parse(text.getvalue())"
)
PEERS = {
    "bytes.c": ("pcpp and pycparser", _PARSE),
    "floats.c": ("pcpp and pycparser", _PARSE),
    "macros.c": ("pcpp and pycparser", _PARSE),
    "plain.mat": ("loadmat", _LOADMAT),
    "compressed.mat": ("loadmat", _LOADMAT),
    "arrays.pkl": ("pickle.load", "import pickle; pickle.load(open(path, 'rb'))"),
}


def _write(work: Path) -> None:
    rng = np.random.default_rng(0)
    reals = rng.uniform(-1, 1, 50_000).tolist()
    for name, head, cells in (
        ("bytes.c", "unsigned char", [f"0x{byte:02x}" for byte in rng.bytes(100_000)]),
        ("floats.c", "float", [f"{x:.9f}f" for x in reals]),
        ("macros.c", "#define Q(x) (x * 32767)\nshort", [f"Q({x:.6f})" for x in reals[:4096]]),
    ):
        lines = (", ".join(cells[at : at + 12]) for at in range(0, len(cells), 12))
        (work / name).write_text(f"{head} t[] = {{\n" + ",\n".join(lines) + "\n};\n")
    arrays = {f"w{n}": rng.standard_normal((1024, 1024), np.float32) for n in range(8)}
    savemat(work / "plain.mat", arrays)
    savemat(work / "compressed.mat", arrays, do_compression=True)
    (work / "arrays.pkl").write_bytes(pickle.dumps(arrays))


def run(work: Path) -> Iterator[Row]:
    _write(work)
    for name, (library, script) in PEERS.items():
        (work / "m.yaml").write_text(f"tensors: [{{file: {name}}}]\n{M4_TARGET}")
        command = shlex.join([sys.executable, "-c", f"path = {name!r}; {script}"])
        ours, peer = race(["paramgen build m.yaml -o out", command], work, rounds=2)
        yield speed(name, ours, library, peer, at_least=0.5)
