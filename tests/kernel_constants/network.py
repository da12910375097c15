"""Writes the `main` of a firmware that runs every layer in a header and prints each output."""

import re

# The statement in layers.h for each kernel: the first whose words are in the kernel's name.
STATEMENTS = {
    "convolve_wrapper_s16": "CONV16",
    "convolve": "CONV",
    "depthwise": "DEPTHWISE",
    "per_channel": "DENSE_PER_CHANNEL",
    "fully_connected": "DENSE",
    "pool": "POOL",
    "add": "ADD",
    "softmax_s16": "SOFTMAX16",
    "softmax": "SOFTMAX",
}


def main_for(header):
    """For a manifest named `net`, whose tensors `x0`, `x1`... are the inputs, in order of use."""
    macros = dict(re.findall(r"^#define (\w+) +(.*)$", header, re.MULTILINE))
    samples = (f"net_x{number}" for number in re.findall(r"NET_X(\d+)_ID", header))
    outputs, lines = {}, []

    def source(op, name):
        if f"{op.upper()}_{name}_COUNT" in macros:  # a constant
            return f"{op}_{name.lower()}"
        return outputs.get(f"net_op{macros[f'{op.upper()}_{name}_OP']}") or next(samples)

    for number in re.findall(r"^#define NET_OP(\d+)_INPUT_OP\b", header, re.MULTILINE):
        op = f"net_op{number}"
        kernel = macros.get(f"{op.upper()}_KERNEL")
        if kernel is None:  # it only reshapes
            outputs[op] = source(op, "INPUT")
            continue
        statement = next(name for words, name in STATEMENTS.items() if words in kernel)
        names = ["INPUT1", "INPUT2"] if statement == "ADD" else ["INPUT"]
        inputs = ", ".join(source(op, name) for name in names)
        outputs[op], size = f"y{number}", f"{op.upper()}_OUTPUT_SIZE"
        lines += [
            f"static int{16 if kernel.endswith('16') else 8}_t {outputs[op]}[{size}];",
            f"{statement}({op.upper()}, {op}, {inputs}, {outputs[op]});",
            f"PRINT({outputs[op]}, {size});",
        ]
    body = "\n    ".join([*lines, "return 0;"])
    return f'#include "layers.h"\n#include "m.h"\n\nint main(void)\n{{\n    {body}\n}}\n'


def numbers(printed):
    lines = [line for line in printed.splitlines() if not line.startswith("qemu-")]  # its warnings
    return [[int(word) for word in line.split()] for line in lines]
