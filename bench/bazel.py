"""Cortex-M4 firmware with a 4 MiB model under Bazel, beside the same with an `xxd -i` genrule."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.harness import MIB, Row, at_most, once, race, speed
from paramgen.core import installed
from tests.support.offline_bazel import Server, executed

EXAMPLE = Path(__file__).parents[1] / "example_project"
BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_binary")
load("@rules_paramgen//:defs.bzl", "paramgen_library")

paramgen_library(name = "w", manifest = "w.yaml", srcs = ["w.bin"])
cc_binary(name = "ours", srcs = ["main.c"], deps = [":w", "//board:mps2"])

XXD = "xxd -i $< | sed 's/^u/const u/' >$@"
genrule(name = "xxd", srcs = ["w.bin"], outs = ["xxd.c"], cmd = XXD)
cc_binary(name = "peer", srcs = ["main.c", "xxd.c"], deps = ["//board:mps2"])
"""
MAIN = """
extern const unsigned char w_bin[];
int main(void) { volatile int last = %d; return w_bin[last]; }
"""
# The board's flash is the size of the model.
LARGER_FLASH = ("ORIGIN = 0x00000000, LENGTH = 4M", "ORIGIN = 0x00000000, LENGTH = 8M")


def write_project(folder: Path) -> None:
    shutil.copytree(EXAMPLE / "board", folder / "board")
    for name in ("MODULE.bazel", ".bazelrc"):
        shutil.copy(EXAMPLE / name, folder)
    script = folder / "board" / "mps2.ld"
    script.write_text(script.read_text().replace(*LARGER_FLASH))
    override = shlex.quote(f"--override_module=rules_paramgen={installed.rules('bazel')}")
    (folder / "user.bazelrc").write_text(f"common {override}\n")
    (folder / "BUILD.bazel").write_text(BUILD)
    (folder / "main.c").write_text(MAIN % (4 * MIB - 1))
    (folder / "w.yaml").write_text("tensors: [{file: w.bin, format: raw, symbol: w_bin}]\n")


def run(work: Path) -> Iterator[Row]:
    folder, rng = work / "project", np.random.default_rng(0)

    def retrain() -> None:
        rng.standard_normal(MIB, "f4").tofile(folder / "w.bin")

    write_project(folder)
    server = Server(folder, work / "bazel")
    ours, peer = (
        shlex.join([*server.command, "build", "--config=m4", name]) for name in ("ours", "peer")
    )
    try:
        race([ours], folder, 10, retrain)  # as in a day's work, the server is up and its JIT warm
        race([peer], folder, 1, retrain)
        found, other = race([ours, peer], folder, 5, retrain)
        yield speed("4 MiB, rebuild after retraining", found, "`xxd -i`", other, 10)

        once(ours, folder)
        found, other = race([ours, peer], folder, 7, lambda: None)
        yield speed("4 MiB, null build", found, "`xxd -i`", other)

        actions, fetches = work / "actions.json", work / "fetches.log"
        logs = [f"--execution_log_json_file={actions}"]
        logs.append(f"--experimental_workspace_rules_log_file={fetches}")
        once(f"{ours} {shlex.join(logs)}", folder)
        runs = len(executed(actions)) + fetches.read_bytes().count(b"describe.py")
        yield at_most("4 MiB, null build: what it runs", runs, 0, "programs")
    finally:
        server.stop()
