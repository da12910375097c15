"""`report` and `verify` beside `build`, and flash files beside objcopy."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from bench.harness import M4_CC, MIB, Row, at_most, once, race, speed
from bench.inputs import write_model

BUILD = "paramgen build w.yaml -o out"
LINK = f"{BUILD} && cd out && {M4_CC} -nostdlib -Wl,-e,0 w.c w_data.o -o ../w.elf"
AUDITS = {
    "`report`": "paramgen report w.yaml",
    "`report --html`": "paramgen report w.yaml --html out/w.html",
    "`verify`": "paramgen verify w.yaml w.elf",
}
INT8 = "overrides: [{select: '*', dtype: int8, quantize: {scheme: symmetric, axis: 0}}]\n"
Q15 = "overrides: [{select: '*', dtype: q15, overflow: saturate}]\n"


def compare(work: Path, what: str, overrides: str = "", rounds: int = 5) -> Iterator[Row]:
    manifest = work / "w.yaml"
    plain = manifest.read_text()
    manifest.write_text(plain + overrides)
    once(LINK, work)
    build, *audits = race([BUILD, *AUDITS.values()], work, rounds)
    for name, audit in zip(AUDITS, audits, strict=True):
        ratio = audit.seconds / build.seconds
        result = f"{ratio:.2f}x the time of `build` ({audit.seconds:.3f} s, {build.seconds:.3f} s)"
        yield Row(f"{what}: {name}", result, "<= 3x", ratio <= 3)
    yield at_most(f"{what}: most memory", max(audit.mib for audit in audits), 256, "MiB")
    manifest.write_text(plain)


def flash_files(work: Path, what: str, rounds: int = 3) -> Iterator[Row]:
    """objcopy only converts a pack that exists, and `cmp` needs one to compare with."""
    once("paramgen pack w.yaml -o w.pack", work)
    objcopy = "arm-none-eabi-objcopy"
    for suffix, format in ("hex", "ihex"), ("srec", "srec"):
        once(f"paramgen pack w.yaml -o w.{suffix} --address 0x10000000", work)
        write, their_write, check, their_check = race(
            [
                f"paramgen pack w.yaml -o out/w.{suffix} --address 0x10000000",
                f"{objcopy} -I binary -O {format} --change-addresses 0x10000000 w.pack out/w",
                f"paramgen verify w.yaml w.{suffix}",
                f"{objcopy} -I {format} -O binary w.{suffix} out/w && cmp out/w w.pack",
            ],
            work,
            rounds,
        )
        yield speed(f"{what}: `pack` as .{suffix}", write, "objcopy", their_write)
        yield speed(f"{what}: `verify` of a .{suffix}", check, "objcopy and cmp", their_check)
        yield at_most(f"{what}: most memory for .{suffix}", max(write.mib, check.mib), 256, "MiB")


def run(work: Path) -> Iterator[Row]:
    write_model(work, 64 * MIB, 128)
    yield from flash_files(work, "64 MiB")
    write_model(work, 300_000)
    yield from flash_files(work, "300 KB")
    yield from compare(work, "300 KB")
    yield from compare(work, "300 KB to int8", INT8)
    write_model(work, 20_000 * 64, 20_000)
    yield from compare(work, "20,000 tensors of 64 bytes", rounds=3)
    write_model(work, 2_000 * 4096, 2_000)
    yield from compare(work, "2,000 tensors to int8", INT8, 3)
    write_model(work, 512 * MIB, 128)
    yield from compare(work, "512 MiB", rounds=3)
    yield from compare(work, "512 MiB to int8", INT8, 1)
    yield from compare(work, "512 MiB to q15, clipped", Q15, 1)
