"""Models on emulated cores, against TensorFlow Lite Micro: instructions, RAM and flash.

The counts do not depend on the machine, so tests/network/test_costs.py holds them.
docs/model-performance.md gives the method.
"""

from __future__ import annotations

import shlex
import subprocess
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from timeit import repeat
from typing import NamedTuple

import numpy as np

from bench.harness import Row, at_most
from paramgen.core import arrays
from paramgen.emit.model import Linked, Model, header_text, source_text
from paramgen.network.compiler import compile_graph, compile_model
from paramgen.network.graph import Graph, Operator, Quantization, Settings, Value, constant
from paramgen.network.program import InstructionSet, Options, Program
from paramgen.sources.source import Source

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
BOARD = ROOT / "example_project" / "board"


class Peer(NamedTuple):
    """TensorFlow Lite Micro 90b983c with CMSIS-NN 99f736a, measured as `measure` does it."""

    file: str
    weights: int  # the bytes of weights and biases
    flash: int  # on the M4, as is the RAM
    ram: int
    m4: int  # instructions
    m0: int
    m55: int
    rv32: int


# fmt: off
PEERS = {
    "kws": Peer("corpus/tflite/kws_ref_model.tflite",
                24_368, 109_987, 24_309, 7_697_680, 28_996_840, 1_814_125, 44_311_231),
    "vww": Peer("models/vww.tflite",
                219_064, 389_339, 102_197, 24_101_480, 86_902_960, 6_558_281, 109_939_615),
    "resnet8": Peer("models/resnet8.tflite",
                    78_744, 152_327, 56_485, 29_863_920, 97_559_000, 4_912_594, 125_521_723),
    "ad01": Peer("corpus/tflite/ad01_int8.tflite",
                 270_880, 307_246, 3_940, 582_880, 1_763_040, 285_469, 2_480_646),
}
# fmt: on


class Core(NamedTuple):
    instruction_set: InstructionSet
    tools: str  # the prefix of GCC and its binutils
    flags: str
    link: str
    emulator: str
    per_tick: float  # instructions for each step of the counter


def _cortex(instruction_set: InstructionSet, flags: str, board: str, megahertz: int) -> Core:
    link = shlex.join(["-T", str(BOARD / "mps2.ld"), str(BOARD / "startup.c")])
    link += " --specs=rdimon.specs -nostartfiles -Wl,--defsym=stack_top=0x20080000"
    emulator = f"qemu-system-arm -M {board}"
    return Core(
        instruction_set, "arm-none-eabi-", f"-mthumb {flags}", link, emulator, 1000 / megahertz
    )


CORES = {
    "m4": _cortex(
        InstructionSet.ARM_DSP,
        "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16",
        "mps2-an386",
        25,
    ),
    "m0": _cortex(InstructionSet.PORTABLE, "-mcpu=cortex-m0", "mps2-an386", 25),
    "m55": _cortex(InstructionSet.HELIUM, "-mcpu=cortex-m55 -mfloat-abi=hard", "mps3-an547", 32),
    "rv32": Core(
        InstructionSet.PORTABLE,
        "riscv64-unknown-elf-",
        "-march=rv32imac -mabi=ilp32",
        "--specs=picolibc.specs --oslib=semihost --crt0=hosted -Wl,--defsym=__flash=0x80000000"
        ",--defsym=__flash_size=8M,--defsym=__ram=0x80800000,--defsym=__ram_size=1M"
        ",--defsym=__stack_size=16K",
        "qemu-system-riscv32 -M virt -bios none",
        1,
    ),
}

PRELUDE = """#include <stddef.h>
#include <stdint.h>
#define PARAMGEN_CODE(name)
#define PARAMGEN_ALIGN_AS_INT64 __attribute__((aligned(8)))
typedef enum { PARAMGEN_OK, PARAMGEN_UNSUPPORTED } paramgen_status;
"""

MAIN = """
#include <stdio.h>
#include "m.h"
static m_state state;
static m_arena arena;

static uint32_t ticks(void)
{
#ifdef __riscv
    uint32_t count;
    __asm__ volatile(".insn i 0x73, 2, %0, x0, -1022" : "=r"(count)); /* reads instret */
    return count;
#else
    volatile uint32_t *systick = (volatile uint32_t *)0xE000E010;
    if (!(systick[0] & 1)) systick[1] = 0xFFFFFF, systick[2] = 0, systick[0] = 5;
    return -systick[2] << 8;
#endif
}

int main(void)
{
    volatile uint32_t *top;
    uint32_t seed = 1, start, words = 1024;
    for (size_t i = 0; i < sizeof arena; i++) arena.bytes_[i] = (seed = seed * 69069 + 1) >> 24;
    m_init(&state, &arena);
#ifdef __riscv
    __asm__ volatile("mv %0, sp" : "=r"(top));
#else
    __asm__ volatile("mov %0, sp" : "=r"(top));
#endif
    for (uint32_t i = 1; i <= words; i++) *(top - i) = 0xDEADBEEF;
    start = ticks();
    m_run(&state);
    start = ticks() - start;
    while (*(top - words) == 0xDEADBEEF) words--;
#ifndef __riscv
    start >>= 8;
#endif
    words = 4 * words + sizeof arena + sizeof state;
    printf("%lu %lu\\n", (unsigned long)start, (unsigned long)words);
    return 0;
}
"""


class Cost(NamedTuple):
    instructions: int  # of one run
    ram: int  # the arena, the state and the stack
    flash: int  # the code, the constants, and what they need of the libraries


def _tool(command: str, folder: Path) -> str:
    done = subprocess.run(
        shlex.split(command), cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"`{command}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def compiled(path: Path, core: str) -> Program:
    return compile_model(Source.at(str(path)), Options(CORES[core].instruction_set))


def measure(program: Program, core: str, work: Path, level: str = "-O2", cc: str = "") -> Cost:
    """Runs a program once on noise. `cc` compiles the model's C in place of the core's GCC."""
    _, tools, flags, link, emulator, per_tick = CORES[core]
    linked = {t.name: Linked(t.name.replace(".", "_"), 0) for t in program.constants}
    model, header, data = Model(program, "m", linked), [PRELUDE], []
    for tensor in program.constants:
        symbol = linked[tensor.name].symbol
        (work / symbol).write_bytes(arrays.load(tensor).tobytes())
        header.append(f"extern const {tensor.dtype.c_type} {symbol}[];")
        data.append(f'.balign 8\n.global {symbol}\n{symbol}: .incbin "{symbol}"\n')
    (work / "m.h").write_text("\n".join([*header, header_text(model)]))
    (work / "m.c").write_text(f'#include "m.h"\n{source_text(model)}')
    # The M55's board has little memory at address 0.
    section = ".qspi" if core == "m55" else ".rodata"
    (work / "data.s").write_text("".join([f'.section {section}, "a"\n', *data]))
    (work / "main.c").write_text(MAIN)

    gcc = f"{tools}gcc {flags}"
    _tool(f"{cc or tools + 'gcc'} {flags} {level} -ffreestanding -ffunction-sections -c m.c", work)
    _tool(f"{gcc} -c data.s", work)
    _tool(f"{gcc} -O1 main.c m.o data.o {link} -o image.elf", work)
    options = "-icount shift=0 -nographic -nic none -semihosting -kernel image.elf"
    printed = _tool(f"{emulator} {options}", work).splitlines()
    ticks, ram = map(int, next(line for line in printed if line[:1].isdigit()).split())
    libraries = f"{link} -lc -lgcc" if core == "rv32" else "-lc -lgcc"
    roots = "-Wl,--gc-sections,-e,m_run,-u,m_init,-u,m_input0,-u,m_output0"
    _tool(f"{gcc} -nostdlib {roots} m.o data.o {libraries} -o alone.elf", work)
    text, initialised = map(int, _tool(f"{tools}size alone.elf", work).split()[6:8])
    return Cost(round(ticks * per_tick), ram, text + initialised)


def ratios(work: Path) -> Iterator[tuple[str, float, dict[str, float]]]:
    """For each comparison: what it is, its goal, and the peer's cost over ours for each model."""
    for what, core, level, goal in (
        ("Instructions, Cortex-M4", "m4", "-O2", 2),
        ("Instructions, Cortex-M4, our code with `-Os`", "m4", "-Os", 1.8),
        ("Instructions, RV32IMAC", "rv32", "-O2", 4),
        ("Instructions, Cortex-M0", "m0", "-O2", 2),
        ("Instructions, Cortex-M55", "m55", "-O2", 1.3),
    ):
        costs = [
            (name, peer, measure(compiled(SHARED / peer.file, core), core, work, level))
            for name, peer in PEERS.items()
        ]
        yield what, goal, {n: getattr(peer, core) / ours.instructions for n, peer, ours in costs}
        if (core, level) == ("m4", "-O2"):
            yield "RAM, Cortex-M4", 2.5, {n: peer.ram / ours.ram for n, peer, ours in costs}
            beyond = {n: (p.flash - p.weights) / (ours.flash - p.weights) for n, p, ours in costs}
            yield "Flash beyond the weights and biases, Cortex-M4", 8, beyond


def planning() -> Iterator[Row]:
    """The time to compile a model to a program, without that of the imports."""

    def seconds(graph: Graph) -> float:
        return min(
            repeat(lambda: compile_graph(graph, Options()), timer=time.process_time, number=1)
        )

    small, large = (seconds(_residual(layers)) for layers in (200, 2000))
    yield at_most("Compiling 2,000 layers, over 200", large / small, 12, "times")
    if (path := SHARED / PEERS["vww"].file).exists():
        took = min(repeat(lambda: compiled(path, "m4"), timer=time.process_time, number=1))
        yield at_most("Compiling vww, of 333 KB", 1000 * took, 50, "ms")


def _residual(layers: int) -> Graph:
    """Pairs of a convolution and a sum with its input."""
    scale = Quantization(np.array([0.1]), np.array([0]))
    first = image = Value("int8", (1, 8, 8, 8), scale)
    operators = []
    for number in range(0, layers, 2):
        filters = constant(np.ones((8, 3, 3, 8)), "int8", scale)
        branch, total = replace(image), replace(image)
        settings = Settings(same_padding=True)
        operators.append(Operator(number, "CONV_2D", (image, filters), (branch,), settings))
        operators.append(Operator(number + 1, "ADD", (image, branch), (total,)))
        image = total
    return Graph((first,), (image,), tuple(operators))


def run(work: Path) -> Iterator[Row]:
    yield from planning()
    if not all((SHARED / peer.file).exists() for peer in PEERS.values()):
        yield Row("The MLPerf Tiny models", "not beside this checkout")
        return
    for what, goal, each in ratios(work):
        mean = geometric_mean(each.values())
        listed = ", ".join(f"{name} {ratio:.2f}" for name, ratio in each.items())
        yield Row(what, f"{mean:.2f}x less than TFLM ({listed})", f">= {goal:g}x", mean >= goal)
