"""From a model file to a linked, running program."""

import re
import shlex
from math import prod
from typing import NamedTuple

import numpy as np

import paramgen
from paramgen.core import arrays
from paramgen.emit.model import Linked, Model, header_text, source_text
from paramgen.network.compiler import compile_model
from paramgen.network.program import InstructionSet, Options
from paramgen.sources.source import Source
from tests.network import writer
from tests.support.platforms import CORTEX_M, PLATFORMS, SEMIHOST, STRICT, Platform
from tests.support.tools import run

SANITIZED = "-O1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
ARM = "arm-none-eabi-gcc -mthumb -O2"
TARGETS = {
    "host": Platform("gcc -O2"),
    "gcc": Platform(f"gcc {SANITIZED}"),
    "clang": Platform("clang -O2"),
    # The micro:bit has too little RAM, and the M4's board runs an M0's code.
    "m0": PLATFORMS["m4"]._replace(cc=f"{ARM} -mcpu=cortex-m0 -Os"),
    "m4": PLATFORMS["m4"]._replace(cc=PLATFORMS["m4"].cc + " -O2"),
    "m55": Platform(
        f"{ARM} -mcpu=cortex-m55 -mfloat-abi=hard",
        f"{CORTEX_M} -Wl,--defsym=stack_top=0x20080000",
        f"qemu-system-arm -M mps3-an547 {SEMIHOST}",
    ),
    "rv32": PLATFORMS["rv32"],
    "powerpc": PLATFORMS["powerpc"],
}


CLANG = {
    target: f"clang --target={flags} -ffreestanding"
    for target, flags in {
        "m0": "thumbv6m-none-eabi -mcpu=cortex-m0 -fshort-enums",
        "m4": "thumbv7em-none-eabihf -mcpu=cortex-m4 -fshort-enums",
        "m55": "thumbv8.1m.main-none-eabihf -mcpu=cortex-m55 -fshort-enums",
        "rv32": "riscv32 -march=rv32imac -mabi=ilp32 -mno-relax",
    }.items()
}
INSTRUCTION_SETS = {"m4": InstructionSet.ARM_DSP, "m55": InstructionSet.HELIUM}


def compiled(path, byteorder="little", instruction_set=InstructionSet.PORTABLE):
    return compile_model(Source.at(str(path)), Options(instruction_set, byteorder))


class Generated(NamedTuple):
    program: object
    manifest: object


def generate(
    path,
    folder,
    target="host",
    name="m",
    packs=None,
    emit="object",
    alter=None,
    instruction_set=None,
):
    """Writes NAME.h, NAME.c, the data and the runtime into `folder`.

    `alter` may replace each array of constants.
    """
    platform = TARGETS[target].require()
    instruction_set = instruction_set or INSTRUCTION_SETS.get(target, InstructionSet.PORTABLE)
    program = compiled(path, platform.byteorder, instruction_set)
    folder.mkdir(exist_ok=True)
    # The boards have little flash at address 0, and memory to spare where .qspi is.
    section = ", section: .qspi" if platform.cc.startswith("arm") else ""
    lines = [
        f"name: {name}",
        f"targets: {{board: {{{f'packs: {packs}' if packs else ''}}}}}",
        "tensors:",
    ]
    for tensor in program.constants:
        elements = arrays.load(tensor)
        np.save(folder / f"{name}.{tensor.name}.npy", alter(elements) if alter else elements)
        lines.append(f"  - {{name: {tensor.name}, file: {name}.{tensor.name}.npy{section}}}")
    lines += [] if program.constants else ["  - {name: unused, values: [0], dtype: int8}"]
    manifest = folder / f"{name}.yaml"
    manifest.write_text("\n".join(lines))
    paramgen.build(manifest, folder, emit=emit, cc=platform.words)

    header, source = folder / f"{name}.h", folder / f"{name}.c"
    linked = {}
    for tensor in program.constants:
        symbol = f"{name}_{tensor.name.replace('.', '_')}"
        linked[tensor.name] = Linked(
            symbol, int(header.read_text().split(f"{symbol.upper()}_ID")[1].split()[0])
        )
    model = Model(program, name, linked, packs)
    before, mark, after = header.read_text().rpartition("#ifdef __cplusplus\n}")
    header.write_text(before + header_text(model) + mark + after)
    source.write_text(f'{source.read_text()}\n#include "{name}.h"\n\n{source_text(model)}')
    return Generated(program, manifest)


def link_and_run(folder, main, target="host", sources="m.c m_data.o", cc=""):
    """Compiles the model's C strictly, with any `cc` given, and gives what the program prints."""
    platform = TARGETS[target]
    (folder / "main.c").write_text(main)
    own = [name for name in sources.split() if name.endswith(".c")]
    run(f"{cc or platform.cc} {STRICT} -c {shlex.join(own)}", folder)
    objects = sources.replace(".c", ".o")
    run(f"{platform.cc} -O0 -Wall -Werror main.c {objects} {platform.link} -o image.exe", folder)
    # QEMU drops output when a pipe is full, so it goes to a file.
    command = f"{platform.runner} ./image.exe > printed.txt 2>&1 || ! cat printed.txt"
    run(["sh", "-c", command], folder)
    return re.sub(r"qemu\S+: warning: .*\n", "", (folder / "printed.txt").read_text())


MAIN = """
#include <stdio.h>
#include <string.h>
#include "m.h"

__asm__(".section %(section)s, \\"a\\"\\ninputs: .incbin \\"inputs.bin\\"\\n.previous");
extern const unsigned char inputs[];
static const unsigned char *next = inputs;
static m_state state;
static m_arena arena;

static void fill(void *input, size_t nbytes)
{
    memcpy(input, next, nbytes);
    next += nbytes;
}

static void show(const void *output, size_t nbytes)
{
    static char text[1025];
    for (size_t i = 0, used = 0; i < nbytes; i++) {
        text[used++] = "0123456789abcdef"[((const unsigned char *)output)[i] >> 4];
        text[used++] = "0123456789abcdef"[((const unsigned char *)output)[i] & 15];
        if (used == 1024 || i + 1 == nbytes) text[used] = 0, used = 0, puts(text);
    }
}

int main(void)
{
    memset(&state, 0x55, sizeof state);
    if (m_init(&state, &arena)) return 1;
    for (int run = 0; run < %(runs)d; run++) {
        memset(&arena, 0xA5 + run, sizeof arena); /* Nothing may last in the arena. */
        %(fills)s
        if (m_run(&state)) return 2;
        %(shows)s
    }
    return 0;
}
"""


def run_model(path, folder, inputs, target="host", cc="", **options):
    """The outputs of each of several successive runs."""
    program = generate(path, folder, target, **options).program
    platform = TARGETS[target]
    order = "<" if platform.byteorder == "little" else ">"
    stored = (a.astype(a.dtype.newbyteorder(order)).tobytes() for each in inputs for a in each)
    (folder / "inputs.bin").write_bytes(b"".join(stored))

    def each(function, side, count):
        call = "{0}(m_{1}{2}(&state), M_{3}{2}_SIZE * sizeof *m_{1}{2}(&state));"
        return "\n".join(call.format(function, side, n, side.upper()) for n in range(count))

    main = MAIN % {
        "section": ".qspi" if platform.cc.startswith("arm") else ".rodata",
        "runs": len(inputs),
        "fills": each("fill", "input", len(program.inputs)),
        "shows": each("show", "output", len(program.outputs)),
    }
    data = "m_data.c" if options.get("emit") == "c" else "m_data.o"
    printed = bytes.fromhex(link_and_run(folder, main, target, f"m.c {data}", cc))
    results, at = [[] for _ in inputs], 0
    for outputs in results:
        for port in program.outputs:
            type = np.dtype(port.dtype.numpy)
            array = np.frombuffer(printed, type.newbyteorder(order), prod(port.shape), at)
            outputs.append(array.astype(type).reshape(port.shape))
            at += array.nbytes
    assert at == len(printed)
    return results


def check_exact(path, folder, target="host", runs=3, **options):
    """Every output of every run must have the reference's bits. Gives the outputs."""
    inputs = writer.samples(path, runs)
    expected = writer.reference(path, inputs)
    found = run_model(path, folder, inputs, target, **options)
    model = writer.load(path)
    main, kinds = (
        model.subgraphs[0],
        {n: k for k, n in vars(writer.schema.BuiltinOperator).items() if k.isupper()},
    )
    wrong = []
    for number, (wanted, got) in enumerate(zip(expected, found, strict=True)):
        for slot, want, have in zip(main.outputs, wanted, got, strict=True):
            if (want.shape, want.dtype, want.tobytes()) != (have.shape, have.dtype, have.tobytes()):
                at, layer = next(
                    (n, op) for n, op in enumerate(main.operators) if slot in op.outputs
                )
                kind = kinds[model.operatorCodes[layer.opcodeIndex].builtinCode]
                differ = want.ravel() != have.ravel()
                shown = f"{have.ravel()[differ][:4]} for {want.ravel()[differ][:4]}"
                wrong.append(
                    f"run {number}, layer {at} ({kind}): {differ.sum()} of {want.size}, {shown}"
                )
    assert not wrong, "\n".join(wrong[:30])
    return found
