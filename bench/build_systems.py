"""Cortex-M4 firmware under SCons and CMake, beside the same project with an `xxd -i` rule."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.harness import M4_FLAGS, MIB, Row, at_most, once, race, speed
from bench.inputs import write_model

LINK = "--specs=nosys.specs"
XXD = "xxd -i w.safetensors | sed 's/^unsigned/const unsigned/'"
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
env.Program("peer.elf", ["peer.c", env.Command("xxd.c", "w.safetensors", "{XXD} >$TARGET")])
""",
    "four.scons": f"""{TOOL}SConsignFile("four/signatures")
for level in "s012":
    each = env.Clone(PARAMGEN_DIR="four")
    each.Append(CCFLAGS=f" -O{{level}}")
    main = each.Object(f"four/{{level}}", "ours.c")
    each.Program(f"four/{{level}}.elf", [main, each.Params("w.yaml")])
""",
    "xxd.sh": f'{XXD} >"$1"\n',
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
add_custom_command(OUTPUT xxd.c COMMAND sh xxd.sh ${{CMAKE_BINARY_DIR}}/xxd.c
  DEPENDS w.safetensors WORKING_DIRECTORY ${{CMAKE_SOURCE_DIR}})
add_executable(peer peer.c ${{CMAKE_BINARY_DIR}}/xxd.c)
""",
}
SCONS = "scons -Qj2 -f {}.scons"
SYSTEMS = {
    "SCons": ("true", SCONS),
    "CMake, Ninja": ("cmake -G Ninja -B ninja", "cmake --build ninja -j2 --target {}"),
    "CMake, Makefiles": ("cmake -G 'Unix Makefiles' -B make", "cmake --build make -j2 --target {}"),
}


def write_project(folder: Path, nbytes: int) -> Path:
    folder.mkdir()
    write_model(folder, nbytes)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def beside_xxd(folder: Path, system: str) -> Iterator[Row]:
    def retrain() -> None:
        with open(folder / "w.safetensors", "r+b") as file:
            file.seek(-MIB, 2)
            file.write(rng.standard_normal(MIB // 4, "f4").tobytes())

    rng = np.random.default_rng(len(system))
    configure, build = SYSTEMS[system]
    ours, peer = build.format("ours"), build.format("peer")
    once(f'{configure} -Dparamgen_DIR="$(paramgen path cmake)" && {ours}', folder)
    found, other = race([ours], folder, 5, retrain) + race([peer], folder, 2, retrain)
    yield speed(f"{system}: 4 MiB, rebuild after retraining", found, "`xxd -i`", other, 10)

    once(ours, folder)
    once(f"PYTHONPROFILEIMPORTTIME=1 {ours} >imports.log 2>&1", folder)
    runs = (folder / "imports.log").read_text().count(" paramgen.cli\n")
    yield at_most(f"{system}: 4 MiB, null build", runs, 0, "runs of paramgen")


def null_scons(folder: Path, size: str) -> Row:
    """Straight after the model was written and built."""
    once(SCONS.format("ours"), folder)
    found, bare = race([SCONS.format("ours"), SCONS.format("bare")], folder, 9, lambda: None)
    work = f"SCons: null build, fresh {size} model ({found.seconds:.3f} s, {bare.seconds:.3f} s)"
    return at_most(work, found.seconds / bare.seconds, 1.6, "times a bare `Environment()`")


def run(work: Path) -> Iterator[Row]:
    yield null_scons(write_project(work / "small", 333_000), "333 KB")
    yield null_scons(write_project(work / "large", 256 * MIB), "256 MiB")

    folder = write_project(work / "medium", 4 * MIB)
    for system in SYSTEMS:
        yield from beside_xxd(folder, system)
    four = SCONS.format("four")
    two_jobs, one_job = race([four, f"{four} -j1"], folder, 3, "rm -rf four")
    yield speed("SCons: four targets from clean, `-j2`", two_jobs, "`-j1`", one_job, 1.5)
