"""The C runtime on a Cortex-M4: instructions, flash and RAM. And the time to write a pack.

The counts do not depend on the machine, so tests/runtime/test_costs.py holds them to their targets.
"""

from __future__ import annotations

import json
import shlex
import subprocess
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from statistics import mean

import numpy as np
from safetensors.numpy import save_file

import paramgen
from bench.harness import M4_CC, M4_TARGET, MIB, Row, at_most, race, speed
from bench.inputs import write_model

BOARD = Path(__file__).parents[1] / "example_project" / "board"
PACK_ADDRESS = 0x21800000  # pack_start in the board's linker script
LAYER = [
    *(f"self_attn.{kind}_proj.{part}" for kind in "qkvo" for part in ("weight", "bias")),
    *(f"mlp.{kind}_proj.weight" for kind in ("gate", "up", "down")),
    *(f"{kind}_layernorm.weight" for kind in ("input", "post_attention")),
]
NAMES = [f"model.layers.{n // len(LAYER)}.{LAYER[n % len(LAYER)]}" for n in range(1000)]

# Each search lies between two calls of `mark`, so its count includes its call.
SEARCHES = """
#include <stdlib.h>
#include <string.h>
#include "w.h"
static const char *const sorted[] = {NAMES};
extern const char pack_start[];
__attribute__((noipa)) void mark(void) {}
static int compare(const void *key, const void *row) { return strcmp(key, *(char *const *)row); }
int main(void)
{
    static char key[80] __attribute__((aligned(4)));
    paramgen_table pack;
    paramgen_tensor tensor;
    int failed = paramgen_open(&pack, pack_start, 1 << 20, W_TENSORS_SCHEMA);
    for (int i = 0; i < 1000; i += STEP) {
        strcpy(key, sorted[i]);
        mark();
        failed |= !bsearch(key, sorted, 1000, sizeof *sorted, compare);
        mark();
        failed |= paramgen_find(&w_tensors, key, &tensor);
        mark();
        failed |= paramgen_find(&pack, key, &tensor);
        mark();
    }
    return failed;
}
"""
FIND = "paramgen_find", "paramgen_get"
OPEN = "paramgen_open", "paramgen_check_pack"


def tool(command: str, folder: Path) -> str:
    done = subprocess.run(
        shlex.split(command), cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    )
    done.check_returncode()
    return done.stdout.decode()


def build(work: Path, names: list[str]) -> None:
    """Objects and a pack for distinct 4x4 matrices."""
    tensors = {name: np.full((4, 4), number, "f4") for number, name in enumerate(names)}
    save_file(tensors, work / "w.safetensors")
    (work / "w.yaml").write_text(
        f"tensors: [{{file: w.safetensors}}]\npacks: fallback\n{M4_TARGET}"
    )
    paramgen.build(work / "w.yaml", work)
    paramgen.pack(work / "w.yaml", work / "w.pack")
    tool(f"{M4_CC} -c w.c paramgen.c", work)


def instructions(work: Path, step: int) -> list[float]:
    """The means for bsearch, a linked table and a pack, over every `step`th name."""
    source = SEARCHES.replace("NAMES", ", ".join(map(json.dumps, sorted(NAMES))))
    (work / "main.c").write_text(source)
    board = shlex.join(["-T", str(BOARD / "mps2.ld"), str(BOARD / "startup.c")])
    tool(
        f"{M4_CC} -DSTEP={step} --specs=rdimon.specs -nostartfiles {board} main.c w.o w_data.o "
        "paramgen.o",
        work,
    )
    tool(
        "qemu-system-arm -M mps2-an386 -nographic -nic none -semihosting -kernel a.out -singlestep "
        f"-device loader,file=w.pack,addr={PACK_ADDRESS} -d exec,nochain -D trace",
        work,
    )
    with open(work / "trace") as trace:  # a line for each instruction, ending with its function
        runs = groupby(trace, lambda line: line.endswith(" mark\n"))
        counts = [sum(1 for _ in lines) for is_mark, lines in runs if not is_mark]
    return [mean(counts[first::4]) for first in (1, 2, 3)]


def linked(work: Path, *symbols: str) -> tuple[int, int]:
    """The bytes of flash and of RAM that it takes to link these symbols and all that they need."""
    wanted = " ".join(f"-u {symbol}" for symbol in symbols)
    objects = "w.o w_data.o paramgen.o"
    tool(f"arm-none-eabi-ld --gc-sections -e 0 {wanted} {objects} -o linked.elf", work)
    text, data, bss = map(int, tool("arm-none-eabi-size linked.elf", work).split()[6:9])
    return text + data, data + bss


def costs(work: Path, step: int = 1) -> Iterator[Row]:
    build(work, NAMES)
    peer, *ours = instructions(work, step)
    for where, count in zip(("a linked table", "a pack"), ours, strict=True):
        result = f"{count:.0f} instructions, {count / peer:.2f}x `bsearch` ({peer:.0f})"
        what = f"`paramgen_find` among 1,000 names in {where}"
        yield Row(what, result, "<= 0.5x", count <= peer / 2)
    lookup = linked(work, *FIND)[0]
    yield at_most("`find` and `get`", lookup, 512, "bytes")
    table = linked(work, "w_tensors")[0] - sum(64 + len(name) + 1 for name in NAMES)
    yield at_most("A matrix in the table, besides its name", table / len(NAMES), 32, "bytes")
    packs = linked(work, *FIND, *OPEN)[0] - lookup
    yield at_most("`open` and `check_pack`, added to `find` and `get`", packs, 1024, "bytes")
    linked(work, "w_tensors", *FIND, "paramgen_read", "paramgen_check", "paramgen_decode_")
    symbols = [line.split() for line in tool("arm-none-eabi-nm -S linked.elf", work).splitlines()]
    words = "pack", "open", "mapped"
    unused = sum(int(s[1], 16) for s in symbols if any(word in s[-1] for word in words))
    yield at_most("Pack functions in firmware that opens none", unused, 0, "bytes")
    yield at_most("RAM", linked(work, "w_tensors", *FIND, *OPEN, "paramgen_decode_")[1], 0, "bytes")


def run(work: Path) -> Iterator[Row]:
    yield from costs(work)
    commands = "paramgen pack w.yaml -o out/w.pack", "paramgen build w.yaml -o out"
    for what, nbytes, count, rounds in (
        ("333 KB", 333_000, 16, 21),
        ("512 MiB", 512 * MIB, 128, 7),
        ("20,000 tensors", 20_000 * 64, 20_000, 3),
    ):
        write_model(work, nbytes, count)
        pack, objects = race(commands, work, rounds)
        # The two do the same work, so the target allows for the noise between equal runs.
        yield speed(f"Writing a pack, {what}", pack, "the `object` emitter", objects, 0.95)
