"""From a weights file to Cortex-M4 objects, the table compiled too, beside each peer.

MODELS may list further weights files, separated as in PATH, to be timed the same way.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from bench.harness import M4_CC, M4_FLAGS, M4_TARGET, MIB, Row, at_most, race, speed
from bench.inputs import write_model

CLANG = f"clang-19 --target=thumbv7em-none-eabi {M4_FLAGS} -ffreestanding"
DATA = {
    "object": "",
    "asm": f"&& {M4_CC} -c w_data.S",
    "c": f"&& {M4_CC} -c w_data.c",
    "llvm": f"&& {CLANG} -w -c w_data.ll",
}
PEERS = {
    "`xxd -i`": f"xxd -i FILE > out/w.c && {M4_CC} -c out/w.c -o out/w.o",
    "`.incbin`": f"echo '.section .rodata; w: .incbin \"FILE\"' "
    f"| {M4_CC} -x assembler -c - -o out/w.o",
    "`#embed`": "printf 'const unsigned char w[] = {\\n#embed \"FILE\"\\n};' "
    f"| {CLANG} -std=c23 -x c -c - -o out/w.o",
    "objcopy": "arm-none-eabi-objcopy -I binary -O elf32-littlearm FILE out/w.o",
    "`cp`": "cp FILE out/w.o",
}
COPIERS = {"`.incbin`": 0.0, "objcopy": 0.0, "`cp`": 0.0}


def ours(emit: str) -> str:
    return f"paramgen build w.yaml -o out --emit {emit} && cd out && {M4_CC} -c w.c {DATA[emit]}"


def compare(
    work: Path,
    what: str,
    emitters: list[str],
    peers: dict[str, float],
    rounds: int = 5,
    file: str = "w.safetensors",
) -> Iterator[Row]:
    """Each emitter beside each peer. `peers` gives how many times as fast we must be."""
    commands = [*map(ours, emitters), *(PEERS[peer].replace("FILE", file) for peer in peers)]
    runs = dict(zip([*emitters, *peers], race(commands, work, rounds), strict=True))
    for emit in emitters:
        for peer, target in peers.items():
            yield speed(f"{what}, `{emit}`", runs[emit], peer, runs[peer], target)
        if (work / file).stat().st_size > 256 * MIB:
            yield at_most(f"{what}, `{emit}`: memory", runs[emit].mib, 64, "MiB")


def growth(work: Path, what: str, nbytes: int, count: int, times: int) -> Row:
    """Ten times the bytes, in `times` times the tensors."""
    seconds = []
    for model in ((nbytes, count), (10 * nbytes, times * count)):
        write_model(work, *model)
        seconds.append(race([ours("object")], work, 3)[0].seconds)
    return at_most(what, seconds[1] / seconds[0], 12, "times the time")


def run(work: Path) -> Iterator[Row]:
    write_model(work, 333_000)
    yield from compare(work, "333 KB", ["object", "asm"], {"`xxd -i`": 3}, 15)
    yield from compare(work, "333 KB", ["object"], {"`#embed`": 0, "`.incbin`": 0}, 15)
    write_model(work, 4 * MIB)
    yield from compare(work, "4 MiB", ["object", "asm"], {"`xxd -i`": 40}, 3)
    yield from compare(work, "4 MiB", ["object"], {"`#embed`": 0, "`.incbin`": 0})
    yield from compare(work, "4 MiB of float32", ["c"], {"`xxd -i`": 1.5}, 1)
    yield from compare(work, "4 MiB of float32", ["llvm"], {"`xxd -i`": 0}, 1)
    write_model(work, 4 * MIB, dtype="int8")
    yield from compare(work, "4 MiB of int8", ["c"], {"`xxd -i`": 2}, 1)
    write_model(work, 512 * MIB, 128)
    yield from compare(work, "512 MiB", ["object"], COPIERS | {"`.incbin`": 1.3})
    yield from compare(work, "512 MiB", ["asm"], {"`.incbin`": 1.3})
    incbin = PEERS["`.incbin`"].replace("FILE", "w.safetensors")
    own, peer = race(["paramgen build w.yaml -o out --emit asm", incbin], work)
    yield speed("512 MiB, `asm`, without the assembler", own, "`.incbin`", peer, 1.3)
    yield at_most("512 MiB, `asm`, without the assembler: memory", own.mib, 64, "MiB")
    write_model(work, 512 * MIB, 1)
    yield from compare(work, "512 MiB in one tensor", ["object"], {"`.incbin`": 1.3, "`cp`": 0})
    write_model(work, 20_000 * 64, 20_000)
    yield from compare(work, "20,000 tensors of 64 bytes", ["object"], {"`xxd -i`": 2}, 3)
    yield growth(work, "From 5,000 to 50,000 tensors", 5_000 * 64, 5_000, 10)
    yield growth(work, "From 100 to 1,000 MiB", 100 * MIB, 16, 1)
    for path in map(Path, filter(None, os.environ.get("MODELS", "").split(os.pathsep))):
        file, size = f"model{path.suffix}", path.stat().st_size
        (work / file).unlink(missing_ok=True)
        (work / file).symlink_to(path.absolute())
        (work / "w.yaml").write_text(f"tensors: [{{file: {file}}}]\n{M4_TARGET}")
        peers = {"`xxd -i`": 0.0} if size < 4 * MIB else {"`.incbin`": 0.0, "`cp`": 0.0}
        yield from compare(work, f"{path.name}, {size / 1e6:.3g} MB", ["object"], peers, file=file)
