"""Input past each limit must be refused within 2 s, under a 2 GB memory cap."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from bench.harness import Row, at_most, race
from bench.inputs import write_model
from paramgen.core import limits

REFUSED = "ulimit -v 2000000; ! paramgen build w.yaml -o out 2> said && grep -q limit said"
MANY = limits.TENSORS + 1


def _values(text: str, name: str = "w") -> str:
    return f"tensors: [{{name: {name}, dtype: int8, values: {text}}}]"


MANIFESTS = {
    "a manifest's size": "#" * (limits.YAML_BYTES + 1),
    "a manifest's values": _values(f"[{'1,' * (limits.YAML_BYTES // 2 - 99)}]"),
    "nesting": _values("[" * 1_000_000),
    "alias expansion": "a0: &a0 [1]\n"
    + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
    "rank": _values("[" * 11 + "1" + "]" * 11),
    "a name's length": _values("1", "w" * 1_000_000),
    "a formula's integers": "tensors: {name: t, formula: 9**9**9, dtype: float32}",
    "a formula's elements": "tensors: {name: t, formula: i, shape: [2000000000], dtype: int8}",
    "a formula's work": "tensors: {name: t, shape: [4096, 4096], dtype: int8, formula: "
    + "+".join(["i * j"] * 1000)
    + "}",
    "variables' expansion": "variables:\n  v0: ab\n"
    + "".join(f"  v{i + 1}: ${{v{i}}}${{v{i}}}\n" for i in range(40))
    + _values("1", '"${v40}"'),
    "tensors in a manifest": "tensors:\n"
    + "".join(f"- {{name: t{i}, dtype: int8, values: 1}}\n" for i in range(MANY)),
}


def _header(path: Path) -> None:
    size = limits.HEADER_BYTES + 8
    path.write_bytes(size.to_bytes(8, "little") + b"{}".ljust(size))


def _members(path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for number in range(MANY):
            with archive.open(f"{number}.npy", "w") as member:
                np.save(member, 1)


def _pickle(path: Path) -> None:
    path.write_bytes(b"\x80\x02" + b"N0" * 8_000_000 + b"}.")


FILES: dict[str, tuple[str, Callable[[Path], object]]] = {
    "tensors in safetensors": ("safetensors", lambda path: write_model(path.parent, 1, MANY)),
    "tensors in .npz": ("npz", _members),
    "a header's size": ("safetensors", _header),
    "decompressed size": (
        "npz",
        lambda path: np.savez_compressed(path, np.zeros(limits.DECOMPRESSED_BYTES + 1, "u1")),
    ),
    "a C source's macros": (
        "h",
        lambda path: path.write_text("#define D(x) x x\n" + "D(" * 40 + "1" + ")" * 40),
    ),
    "a C array's declared size": ("h", lambda path: path.write_text("int t[1 << 30] = {1};")),
    "opcodes in a pickle": ("pdparams", _pickle),
}


def run(work: Path) -> Iterator[Row]:
    def refusal(what: str, manifest: str) -> Row:
        (work / "w.yaml").write_text(manifest)
        return at_most(f"Past the limit on {what}", race([REFUSED], work, 3)[0].seconds, 2, "s")

    for what, manifest in MANIFESTS.items():
        yield refusal(what, manifest)
    for what, (suffix, write) in FILES.items():
        write(work / f"w.{suffix}")
        yield refusal(what, f"tensors: [{{file: w.{suffix}}}]")
