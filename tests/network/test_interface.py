"""The C that users call, and what stays the same when a model is retrained."""

import re

import numpy as np
import pytest

import paramgen
from paramgen.core import arrays
from paramgen.plan.network import c_names
from tests.network import cases, writer
from tests.network.firmware import compiled, generate, link_and_run
from tests.support.platforms import STRICT
from tests.support.tools import need, run


def streaming(path, training=0):
    """A model of one input and one output, whose output depends on the runs before."""
    w = writer.Writer(3, training)
    source, weights = w.input("int8", (1, 6)), w.weights((4, 6), per_channel=False)
    times, history = w.constant("int8", (4, 3), 0.008), w.activation("int8", (1, 12), state=True)
    inputs = [source, weights, times, w.bias("int32", history, times, 4), history]
    w.layer("SVDF", inputs, w.activation("int8", (1, 4)), "SVDF", rank=1)
    return w.save(path)


def expected(path, runs):
    results = writer.reference(path, [[np.arange(0, 60, 10, np.int8)[None]]] * runs)
    return [" ".join(map(str, outputs[0].flat)) for outputs in results]


def quantization(path):
    main = writer.load(path).subgraphs[0]
    stated = main.tensors[main.outputs[0]].quantization
    return f"{stated.scale[0]:.9f} {stated.zeroPoint[0]}"


PRELUDE = """
#include <stdio.h>
#include <string.h>
#define STEP(name, state) do { \\
    for (int i = 0; i < 6; i++) name##_input0(state)[i] = (int8_t)(10 * i); \\
    if (name##_run(state)) return 1; \\
    const int8_t *out = name##_output0(state); \\
    printf("%d %d %d %d\\n", out[0], out[1], out[2], out[3]); \\
} while (0)
#define SHOW(q) printf("%.9f %d\\n", (q).scale, (int)(q).zero_point)
"""


def test_two_models_share_an_arena_and_init_makes_one_forget(tmp_path):
    first, second = streaming(tmp_path / "a.tflite"), streaming(tmp_path / "b.tflite", 1)
    generate(first, tmp_path, name="a")
    generate(second, tmp_path, name="b")
    main = (
        PRELUDE
        + """
    #include "a.h"
    #include "b.h"
    static union { a_arena a; b_arena b; } arena;
    static a_state a;
    static b_state b;
    int main(void)
    {
        if (a_run(&a) != PARAMGEN_UNSUPPORTED || sizeof arena < A_ARENA_BYTES) return 2;
        if (A_INPUT0_SIZE != 6 || A_OUTPUT0_DIM0 != 1 || A_OUTPUT0_DIM1 != 4) return 3;
        if (a_init(&a, &arena.a) || b_init(&b, &arena.b)) return 4;
        STEP(a, &a); STEP(b, &b); STEP(a, &a); STEP(b, &b);
        a_init(&a, &arena.a);
        STEP(a, &a);
        SHOW(b_output0_quantization(&b));
        return 0;
    }"""
    )
    a, b = expected(first, 2), expected(second, 2)
    assert len({*a, *b}) == 4
    printed = link_and_run(tmp_path, main, sources="a.c a_data.o b.c b_data.o")
    assert printed.splitlines() == [a[0], b[0], a[1], b[1], a[0], quantization(second)]


@pytest.mark.parametrize("packs", ["fallback", "only"])
def test_a_retrained_pack_runs_on_old_firmware(packs, tmp_path):
    old, new = streaming(tmp_path / "old.tflite"), streaming(tmp_path / "new.tflite", 1)
    generate(old, tmp_path, "gcc", packs=packs)
    retrained = generate(new, tmp_path / "new", packs=packs).manifest
    paramgen.pack(retrained, tmp_path / "new.pack", cc=["gcc"])
    (tmp_path / "other.yaml").write_text(
        "name: other\ntensors: [{name: w, values: [1], dtype: int8}]"
    )
    paramgen.build(tmp_path / "other.yaml", tmp_path, cc=["gcc"])
    main = (
        PRELUDE
        + """
    #include "m.h"
    #include "other.h"
    static unsigned char pack[4096] __attribute__((aligned(16)));
    static int read_pack(void *context, uint32_t offset, void *dst, size_t nbytes)
    {
        return !memcpy(dst, pack + offset, nbytes);
    }
    int main(void)
    {
        m_state state;
        m_arena arena;
        paramgen_table table, unmapped;
        uint32_t nbytes = fread(pack, 1, sizeof pack, fopen("new.pack", "rb"));
        if (paramgen_open(&table, pack, nbytes, M_TENSORS_SCHEMA)) return 2;
        if (paramgen_open_reader(&unmapped, read_pack, NULL, nbytes, M_TENSORS_SCHEMA)) return 3;
        if (m_init_from(&state, &arena, &table)) return 4;
        STEP(m, &state);
        if (m_init_from(&state, &arena, &unmapped) != PARAMGEN_UNSUPPORTED) return 5;
        if (m_init_from(&state, &arena, &other_tensors) != PARAMGEN_WRONG_SCHEMA) return 6;
        STEP(m, &state);
        SHOW(m_output0_quantization(&state));
        LINKED
        return 0;
    }""".replace("LINKED", "m_init(&state, &arena); STEP(m, &state);" * (packs == "fallback"))
    )
    printed = link_and_run(tmp_path, main, "gcc", "m.c m_data.o other.c other_data.o paramgen.c")
    linked = expected(old, 1) if packs == "fallback" else []
    assert printed.splitlines() == [*expected(new, 2), quantization(new), *linked]
    assert ("m_init(" in (tmp_path / "m.h").read_text()) == (packs == "fallback")


def test_retraining_changes_only_the_constants_values(tmp_path):
    texts, contents = [], []
    for training in 0, 1:
        path = cases.model_of(cases.EVERY_CASE, 3, tmp_path / "m.tflite", training=training)
        program = generate(path, tmp_path, packs="only").program
        shapes = [(tensor.name, tensor.dtype, tensor.shape) for tensor in program.constants]
        texts.append(
            [program.fingerprint, shapes, *((tmp_path / n).read_text() for n in ("m.h", "m.c"))]
        )
        contents.append(arrays.load(program.constants[0]))
    assert texts[0] == texts[1]
    assert np.mean(contents[0] != contents[1]) > 0.5


def test_layers_listed_in_another_order_keep_the_schema(tmp_path):
    fingerprints = set()
    for order in 1, -1:
        w = writer.Writer()
        source = w.input("int8", (1, 4))
        branches = [
            w.layer("FULLY_CONNECTED", [source, w.weights((4, 4))], w.like(source)) for _ in "ab"
        ]
        w.graph.operators = w.graph.operators[::order]
        w.layer("SUB", branches, w.like(source))
        fingerprints.add(compiled(w.save(tmp_path / "m.tflite")).fingerprint)
    assert len(fingerprints) == 1


@pytest.mark.parametrize("compiler", ["g++ -std=c++11", "clang++ -std=c++17"])
def test_every_kernel_is_valid_cpp(compiler, tmp_path):
    need(compiler.split()[0])
    generate(cases.model_of(cases.EVERY_CASE, 5, tmp_path / "m.tflite"), tmp_path, packs="fallback")
    run(f"{compiler} {STRICT.removeprefix('-std=c99')} -x c++ -c m.c", tmp_path)
    assert re.search(r" T m_run\n", run("nm m.o", tmp_path))


def test_an_integer_model_has_only_its_own_kernels_and_no_statics_or_floats(tmp_path):
    program = generate(streaming(tmp_path / "m.tflite"), tmp_path, "m0").program
    text = (tmp_path / "m.c").read_text()
    assert re.findall(r"^PG_KERNEL void (\w+)", text, re.MULTILINE) == ["pg_copy", "pg_svdf"]
    run("arm-none-eabi-gcc -mthumb -mcpu=cortex-m0 -Os -ffreestanding -c m.c", tmp_path)
    symbols = [line.split()[-2:] for line in run("arm-none-eabi-nm m.o", tmp_path).splitlines()]
    assert not [name for kind, name in symbols if kind in "bBdD" or re.match("__aeabi_[fd]", name)]
    defined = {name.split(".")[0] for kind, name in symbols if kind in "tT"}
    public = {name for name in defined if not name.startswith(("pg_", "PG_"))}
    assert "m_run" in public and public <= set(c_names(program, "m"))


def test_a_layer_reports_its_work_and_its_constants(tmp_path):
    program = compiled(streaming(tmp_path / "m.tflite"))
    [layer] = program.layers
    assert (layer.kind, layer.outputs, layer.multiply_adds) == ("SVDF", ((1, 4),), 24 + 12)
    assert sum(span.nbytes for span in layer.constants if span.role == "weights") == 24 + 12
    assert (program.state_bytes, program.arena_bytes) == (12, 8 + 4 + 4)
