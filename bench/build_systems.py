"""Cortex-M4 firmware under SCons and CMake, beside the same project with a rule for a peer."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.harness import M4_FLAGS, MIB, Row, at_most, once, race, speed
from bench.inputs import write_model

LINK = "--specs=nosys.specs"
# Each prints a C file. That of `.incbin` differs at every run, or SCons would not compile it again.
PEERS = {
    "`xxd -i`": "xxd -i w.safetensors | sed 's/^unsigned/const unsigned/'",
    "`.incbin`": r"""printf '__asm__(".global %s; %s: .incbin \\"%s\\""); // %s' \
        w_safetensors w_safetensors "$PWD/w.safetensors" $$""",
}
MAIN = """
extern const unsigned char %s[];
int main(void) { volatile int at = 1; return %s[at]; }
"""
ENVIRONMENT = f"""
import os
env = Environment(ENV=os.environ, CC="arm-none-eabi-gcc", CCFLAGS="{M4_FLAGS}")
env.Append(LINKFLAGS="$CCFLAGS {LINK}")
"""
TOOL = f"{ENVIRONMENT}import paramgen\nenv.Tool(paramgen.scons_tool)\n"
FILES = {
    "ours.c": MAIN % (("w_model_layers_0_weight",) * 2),
    "peer.c": MAIN % (("w_safetensors",) * 2),
    "bare.scons": "Environment()\n",
    "ours.scons": f'{TOOL}env.Program("ours.elf", ["ours.c", env.Params("w.yaml")])\n',
    "peer.scons": f"""{ENVIRONMENT}SConsignFile("peer")
env.Program("peer.elf", ["peer.c", env.Command("w.c", "w.safetensors", "sh peer.sh $TARGET")])
""",
    "four.scons": f"""{TOOL}SConsignFile("four/signatures")
for level in "s012":
    each = env.Clone(PARAMGEN_DIR="four")
    each.Append(CCFLAGS=f" -O{{level}}")
    main = each.Object(f"four/{{level}}", "ours.c")
    each.Program(f"four/{{level}}.elf", [main, each.Params("w.yaml")])
""",
    "CMakeLists.txt": f"""
cmake_minimum_required(VERSION 3.21)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_C_FLAGS "{M4_FLAGS} {LINK}")
project(bench C)
find_package(paramgen CONFIG REQUIRED)
paramgen_add_library(w MANIFEST w.yaml)
add_executable(ours ours.c)
target_link_libraries(ours w)
add_custom_command(OUTPUT made.c COMMAND sh peer.sh ${{CMAKE_BINARY_DIR}}/made.c
  DEPENDS w.safetensors WORKING_DIRECTORY ${{CMAKE_SOURCE_DIR}})
add_executable(peer peer.c ${{CMAKE_BINARY_DIR}}/made.c)
""",
}
SCONS = "scons -Qj2 -f {}.scons"
SYSTEMS = {
    "SCons": ("true", SCONS),
    "CMake, Ninja": ("cmake -G Ninja -B ninja", "cmake --build ninja -j2 --target {}"),
    "CMake, Makefiles": ("cmake -G 'Unix Makefiles' -B make", "cmake --build make -j2 --target {}"),
}


class Model(NamedTuple):
    name: str
    nbytes: int
    tensors: int
    peer: str
    at_least: float = 0


MODELS = [
    Model("333 KB", 333_000, 16, "`xxd -i`"),
    Model("4 MiB", 4 * MIB, 16, "`xxd -i`", 10),
    Model("20,000 tensors of 64 bytes", 20_000 * 64, 20_000, "`xxd -i`"),
    Model("256 MiB", 256 * MIB, 64, "`.incbin`"),
]


def write_project(folder: Path, model: Model) -> None:
    folder.mkdir()
    write_model(folder, model.nbytes, model.tensors)
    for name, text in (FILES | {"peer.sh": f'{PEERS[model.peer]} >"$1"\n'}).items():
        (folder / name).write_text(text)


def beside_peer(folder: Path, system: str, model: Model) -> Iterator[Row]:
    def retrain() -> None:
        with open(folder / "w.safetensors", "r+b") as file:
            file.seek(-4096, 2)
            file.write(rng.standard_normal(1024, "f4").tobytes())

    rng = np.random.default_rng(len(system))
    configure, build = SYSTEMS[system]
    ours, peer = build.format("ours"), build.format("peer")
    once(f'{configure} -Dparamgen_DIR="$(paramgen path cmake)" && {ours} && {peer}', folder)
    found, other = race([ours, peer], folder, 3, retrain)
    work = f"{system}: {model.name}, rebuild after retraining"
    yield speed(work, found, model.peer, other, model.at_least)

    if model.at_least:
        once(ours, folder)
        once(f"PYTHONPROFILEIMPORTTIME=1 {ours} >imports.log 2>&1", folder)
        runs = (folder / "imports.log").read_text().count(" paramgen.cli\n")
        yield at_most(f"{system}: {model.name}, null build", runs, 0, "runs of paramgen")


def null_scons(folder: Path, size: str) -> Row:
    """Straight after the model was written and built."""
    once(SCONS.format("ours"), folder)
    found, bare = race([SCONS.format("ours"), SCONS.format("bare")], folder, 9, lambda: None)
    work = f"SCons: {size}, null build ({found.seconds:.3f} s, {bare.seconds:.3f} s)"
    return at_most(work, found.seconds / bare.seconds, 1.6, "times a bare `Environment()`")


def run(work: Path) -> Iterator[Row]:
    for model in MODELS:
        folder = work / str(model.nbytes)
        write_project(folder, model)
        yield null_scons(folder, model.name)
        for system in SYSTEMS:
            yield from beside_peer(folder, system, model)
    four, folder = SCONS.format("four"), work / str(4 * MIB)
    two_jobs, one_job = race([four, f"{four} -j1"], folder, 3, "rm -rf four")
    yield speed("SCons: four targets from clean, `-j2`", two_jobs, "`-j1`", one_job, 1.5)
