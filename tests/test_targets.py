"""Every platform with every emitter: link, run where there is an emulator, compare with numpy."""

import zlib

import numpy as np
import pytest

from tests.support.platforms import PLATFORMS
from tests.support.samples import add_converted, as_floats, awkward, stored_bytes
from tests.support.tools import need, run

MATRIX = [
    (name, emit)
    for name, row in PLATFORMS.items()
    for emit in ("object", "c", "asm", "llvm")
    if emit != "llvm" or row.llvm or row.cc.startswith("clang")
]
RUN = [pair for pair in MATRIX if PLATFORMS[pair[0]].runner is not None]
INSPECT = [pair for pair in MATRIX if pair not in RUN]
USES_TABLE = """#include "m.h"
paramgen_tensor t;
int main(void) { return paramgen_find(&m_tensors, "on", &t) || paramgen_check(&t); }
"""


@pytest.mark.parametrize(("platform", "emit"), RUN)
def test_a_running_program_sees_what_numpy_does(project, platform, emit):
    expected = awkward(project, doubles=platform != "avr")
    add_converted(project)
    seen = project.dump(platform, emit=emit)
    order = PLATFORMS[platform].byteorder
    loaded = project.load()
    assert list(seen) == list(loaded)
    for name, (dtype, array) in expected.items():
        assert seen[name][:2] == (dtype, array.shape), name
        assert seen[name].data == stored_bytes(array, order), name
        if array.dtype.kind == "c":
            assert seen[name].floats is None
        else:
            np.testing.assert_array_equal(seen[name].floats, as_floats(dtype, array), name)
    for name in loaded.keys() - expected.keys():
        np.testing.assert_array_equal(seen[name].floats, loaded[name].values().reshape(-1), name)
    assert seen["blob"].data == (project.folder / "b.npy").read_bytes()


@pytest.mark.parametrize(("platform", "emit"), INSPECT)
def test_a_linked_image_holds_each_tensor_aligned_and_read_only(project, platform, emit):
    need("llvm-nm", "llvm-objdump")
    expected = awkward(project)
    image = project.link(USES_TABLE, platform, emit)
    symbols = {}
    for line in run(["llvm-nm", "--defined-only", image], project.folder).splitlines():
        address, kind, name = line.split(maxsplit=2)
        symbols[name.lstrip("_")] = int(address, 16), kind
    memory = {}
    for line in run(["llvm-objdump", "-s", image], project.folder).splitlines():
        if line.startswith("Contents of section"):
            wanted = any(word in line for word in (".rodata", ".rdata", ".text", "__TEXT,__const"))
        elif line.startswith(" ") and wanted:
            address, _, rest = line[1:].partition(" ")
            memory.update(enumerate(bytes.fromhex(rest[:35]), int(address, 16)))
    for name, tensor in project.load().items():
        address, kind = symbols[tensor.symbol]
        found = bytes(memory[address + i] for i in range(tensor.nbytes))
        assert (found, address % 16) == (expected[name][1].tobytes(), 0), name
        assert kind.upper() in "RST"


@pytest.mark.parametrize("emit", ["object", "c", "asm", "llvm"])
def test_tensors_larger_than_a_chunk_arrive_whole(project, emit):
    rng = np.random.default_rng(3)
    arrays = {"a": rng.integers(-128, 128, (1 << 20) + 3, "i1"), "b": rng.random(70001, "f4")}
    seen = project.write("tensors: [{file: a.npy}, {file: b.npy}]", **arrays).dump(
        "clang", emit=emit
    )
    assert {n: t.crc32 for n, t in seen.items()} == {n: zlib.crc32(a) for n, a in arrays.items()}
