"""The runtime's own contract: lookup, typed access, helpers, and what it needs to link."""

import json
import re
import struct

import numpy as np
import pytest
from safetensors.numpy import save_file

from paramgen.core import dtypes
from paramgen.image.perfect_hash import perfect_hash
from tests.support.platforms import STRICT
from tests.support.project import HERE
from tests.support.samples import add_converted, awkward
from tests.support.tools import ROOT, need, run

SMALL = """tensors:
  - {name: fc.weight, values: [[1, 2, 3], [4, 5, 6]], dtype: float32}
  - {name: half, values: [1.5], dtype: float16}
  - {name: one, values: 7, dtype: q15, overflow: saturate}
  - {name: q, values: [[1, 2, 3], [4, 5, 6]], dtype: int8, quantize: {scheme: symmetric, axis: 0},
     layout: oi -> io}
  - {name: model, file: m.yaml, format: raw, symbol: g_model}
"""


def program(body):
    return f"""#include <string.h>
#include "console.h"
#include "m.h"
int main(void) {{ paramgen_tensor t, u; (void)t, (void)u; console_open();
{body}
puts("ok"); return console_close(); }}"""


def test_the_c_table_of_dtypes_is_the_python_one():
    header = (ROOT / "paramgen" / "runtime" / "paramgen.h").read_text()
    row = r'#define {}[\s\\]+\(\w+, "(\w+)", (\w+), \'.\', (\d+)u,'
    order = re.findall(r"PARAMGEN_ROW_\(X, (\w+)\)", header)
    rows = [re.search(row.format(name), header).groups() for name in order]
    table = [*dtypes.DTYPES.values(), dtypes.palette_indices(0)]
    assert list(enumerate(rows)) == [(d.code, (d.name, d.c_type, str(d.bits))) for d in table]


@pytest.mark.parametrize("platform", ["m0", "powerpc", "avr"])
def test_helpers_describe_a_tensor(project, platform):
    body = """char line[40]; paramgen_details d; float x; uint32_t n;
CHECK(!paramgen_find(&m_tensors, "fc.weight", &t) && !paramgen_get(&m_tensors, M_Q_ID, &u));
CHECK(paramgen_describe(&t, line, sizeof line) == 31);
CHECK(!strcmp(line, "fc.weight float32[2x3] 24 bytes"));
CHECK(paramgen_describe(&t, line, 4) == 31 && !strcmp(line, "fc."));
CHECK(paramgen_element_count(&t) == 6);
CHECK(paramgen_stride(&t, 0) == 3 && paramgen_stride(&t, 1) == 1);
CHECK(paramgen_element_size(t.dtype) == 4 && paramgen_element_bits(PARAMGEN_INT4) == 4);
CHECK(paramgen_same_shape(&t, &t) && !paramgen_same_shape(&t, &u));
CHECK(!strcmp(paramgen_dtype_name(200), "?"));
CHECK(!paramgen_get_details(&u, &d) && !strcmp(d.layout, "io") && d.axis == 1);
CHECK(d.logical_ndim == 2 && d.logical_shape[0] == 2 && u.shape[0] == 3);
CHECK(!paramgen_get_details(&t, &d) && !d.layout[0] && d.axis == -1 && d.logical_shape[1] == 3);
CHECK(paramgen_get_part(&t, PARAMGEN_SCALE, &t) == PARAMGEN_NOT_FOUND);
CHECK(!paramgen_get_part(&u, PARAMGEN_SCALE, &u) && u.shape[0] == 2 && !paramgen_check(&u));
CHECK(!paramgen_read(&u, 4, &x, 4) && x == 6.0f / 127);
CHECK(paramgen_read_floats(&u, 2, &x, 1) == PARAMGEN_OUT_OF_RANGE);
PARAMGEN_READ_SYMBOL(g_model_len, 0, &n, 4);
CHECK(n == LENGTH && g_model_len == n && m_q_axis == 1);"""
    main = program(body.replace("LENGTH", str(len(SMALL))))
    assert project.write(SMALL).run(main, platform).endswith("ok\n")


def test_typed_access_checks_dtype_and_shape(project):
    body = """const float *w = PARAMGEN_FIND_AS(&m_tensors, "fc.weight", FLOAT32, 2, 3);
CHECK(w == m_fc_weight && PARAMGEN_FIND_AS(&m_tensors, "fc.weight", FLOAT32, PARAMGEN_ANY, 3));
CHECK(!PARAMGEN_FIND_AS(&m_tensors, "fc.weight", FLOAT32, 3, 2));
CHECK(!PARAMGEN_FIND_AS(&m_tensors, "fc.weight", FLOAT32, 6));
CHECK(!PARAMGEN_FIND_AS(&m_tensors, "fc.weight", INT32, 2, 3));
CHECK(!PARAMGEN_FIND_AS(&m_tensors, "nothing", INT32, 1));
CHECK(!paramgen_get(&m_tensors, M_ONE_ID, &t) && *PARAMGEN_DATA_AS(&t, Q15, 1) == 32767);
CHECK((float)*(const paramgen_half *)m_half == 1.5f);"""
    assert project.write(SMALL).run(program(body), flags="-std=c99 -Wpedantic") == "ok\n"


def test_the_cpp_template_takes_the_element_type(project):
    body = """CHECK(paramgen::find<float>(m_tensors, "fc.weight", 2, 3) == m_fc_weight);
CHECK(paramgen::find<float>(m_tensors, "fc.weight"));
CHECK(!paramgen::find<float>(m_tensors, "fc.weight", 3, 2));
CHECK(!paramgen::find<int32_t>(m_tensors, "fc.weight"));
CHECK(!paramgen::find<uint16_t>(m_tensors, "half"));
CHECK(paramgen::find<paramgen::float16>(m_tensors, "half", 1)->bits == 0x3E00);
CHECK(*paramgen::find<paramgen_half>(m_tensors, "half") == 1.5);
CHECK(paramgen::find<int16_t>(m_tensors, "one"));
CHECK(paramgen::find<const float>(m_tensors, "fc.weight") == m_fc_weight);
int rows = 2;
CHECK(PARAMGEN_FIND_AS(&m_tensors, "fc.weight", FLOAT32, rows, PARAMGEN_ANY) == m_fc_weight);
CHECK(!PARAMGEN_FIND_AS(&m_tensors, "fc.weight", FLOAT32, rows));"""
    objects = " ".join(project.write(SMALL).compile())
    (project.folder / "main.cpp").write_text(program(body))
    strict = STRICT.replace("c99", "c++17")
    run(f"g++ {strict} -no-pie -Iout -I{HERE} main.cpp {objects}", project.folder)
    assert run("./a.out", project.folder) == "ok\n"


def test_lookup_by_name_needs_names(project):
    body = """char name[4];
CHECK(paramgen_find(&m_tensors, "q", &t) == PARAMGEN_UNSUPPORTED);
CHECK(!paramgen_get(&m_tensors, M_Q_ID, &t) && !t.name && t.data == m_q);
CHECK(!paramgen_name(&t, name, 4));"""
    assert project.write(f"lookup: id\n{SMALL}").run(program(body)) == "ok\n"


def test_thousands_of_similar_names_are_each_found_and_no_others(project):
    names = [
        f"model.layers.{i // 7}.attn.{'qkvoabc'[i % 7]}_proj"[: 40 - i % 3] for i in range(3000)
    ]
    save_file(
        {name: np.array([i], "i4") for i, name in enumerate(names)},
        project.folder / "w.safetensors",
    )
    body = f"""static const char *names[] = {{{", ".join(map(json.dumps, names))}}};
for (int i = 0; i < 3000; i++) {{
    char cut[64];
    CHECK(!paramgen_find(&m_tensors, names[i], &t) && *(const int32_t *)t.data == i);
    strcpy(cut, names[i]);
    for (size_t n = strlen(cut); n--;) {{
        cut[n] = 0;
        CHECK(paramgen_find(&m_tensors, cut, &t) == PARAMGEN_NOT_FOUND);
    }}
}}"""
    project.write("tensors: [{file: w.safetensors}]")
    assert project.run(program(body), flags="-fsanitize=address,undefined") == "ok\n"


@pytest.mark.parametrize("count", [1, 2, 3, 17, 60000])
def test_the_hash_gives_every_name_a_slot(count):
    """These names differ only in their words' highest bits, which a product does not spread."""
    names = [(i % 64 << 26, i // 64 % 64 << 26, i // 4096 << 26, 0) for i in range(count)]
    assert set(perfect_hash(names).ids) == set(range(count))


@pytest.mark.parametrize("pattern", ["t%d", "%d", "%x.b", "w_%05d", "model.layers.%d.weight"])
@pytest.mark.parametrize("order", "<>")
def test_numbered_names_hash_apart_wherever_the_digits_fall(pattern, order):
    texts = ((pattern % i).encode() for i in range(60000))
    names = [struct.unpack_from(f"{order}{len(text) // 4 + 1}I", text + bytes(4)) for text in texts]
    assert set(perfect_hash(names).ids) == set(range(60000))


@pytest.mark.parametrize(
    "dtype", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float64", "int64"]
)
def test_floats_are_read_as_the_host_reads_them(project, dtype):
    rng = np.random.default_rng(0)
    patterns = np.arange(65536, dtype="u2")
    if dtype == "float64":
        patterns = rng.normal(size=16384) * 2.0 ** rng.integers(-160, 135, 16384)
    elif dtype == "int64":
        patterns = rng.integers(-(2**63), 2**63, 16384) >> rng.integers(0, 64, 16384)
    (project.folder / "x.raw").write_bytes(patterns.tobytes())
    body = """static float all[M_X_COUNT];
CHECK(!paramgen_get(&m_tensors, 0, &t) && !paramgen_read_floats(&t, 0, all, M_X_COUNT));
fwrite(all, sizeof all, 1, fopen("floats", "wb"));"""
    project.write(f"tensors: [{{file: x.raw, dtype: {dtype}}}]").run(program(body))
    with np.errstate(over="ignore"):
        expected = project.load()["x"].values().astype("f4")
    np.testing.assert_array_equal(np.fromfile(project.folder / "floats", "f4"), expected)


def test_the_esp8266_reads_flash_with_word_loads_alone(project):
    """Clang's coverage hook sees the width and address of every load that the runtime makes."""
    need("clang")
    awkward(project)
    add_converted(project)
    (project.folder / "hook.c").write_text(
        """#include <stdint.h>
#include <stdlib.h>
#include "m.h"
extern char flash[], flash_end[];
static void load(char *at, int width) {
    if (at >= flash && at < flash_end && (width != 4 || (uintptr_t)at % 4)) abort();
}
#define HOOK(n) void __sanitizer_cov_load##n(char *at) { load(at, n); }
HOOK(1) HOOK(2) HOOK(4) HOOK(8) HOOK(16)
void __sanitizer_cov_trace_pc(void) {}
__attribute__((constructor)) static void find_by_a_name_in_flash(void) {
    paramgen_tensor t;
    if (paramgen_get(&m_tensors, 0, &t) || paramgen_find(&m_tensors, t.name, &t)) abort();
}"""
    )
    (project.folder / "flash.ld").write_text(
        "SECTIONS { .flash : { flash = .; *(.rodata.m_* .rodata.paramgen_*) flash_end = .; } }"
        " INSERT AFTER .rodata;"
    )
    objects = project.compile()[:2]
    hooked = "clang -O2 -fsanitize-coverage=func,trace-pc,trace-loads -c out/paramgen.c"
    link = f"gcc -no-pie -Iout {HERE}/dump.c hook.c paramgen.o {' '.join(objects)} -T flash.ld"
    for define, status in (("-DPARAMGEN_WORD_LOADS", 0), ("", None)):
        run(f"{hooked} {define}", project.folder)
        run(link, project.folder)
        assert run("./a.out", project.folder, status).endswith("done\n") == (status == 0)


@pytest.mark.parametrize("platform", ["gcc", "m4", "powerpc"])
@pytest.mark.parametrize(("setting", "key", "miss"), [("true", 3, 5), ("graph.json", 9, 3)])
def test_tvm_lookup_follows_tvms_convention(project, platform, setting, key, miss):
    graph = {
        "nodes": [{"name": "input"}, {"name": "op"}, {"name": "q"}],
        "arg_nodes": [0, 2],
        "node_row_ptr": [0, 1, 3, 4],
        "attrs": {"storage_id": ["list_int", [3, 1, 2, 9]]},
    }
    (project.folder / "graph.json").write_text(json.dumps(graph))
    body = f"""union {{ int64_t key; void *handle; }} arg, ret; int code = 0;
arg.key = {key};
CHECK(!_lookup_linked_param(&arg, &code, 1, &ret, &code, NULL) && code == 3 && ret.handle == m_q);
arg.key = {miss};
CHECK(!_lookup_linked_param(&arg, &code, 1, &ret, &code, NULL) && code == 4 && !ret.handle);
arg.key = {key} + (1LL << 32);
CHECK(!_lookup_linked_param(&arg, &code, 1, &ret, &code, NULL) && code == 4);"""
    assert (
        project.write(f"tvm_lookup: {setting}\n{SMALL}")
        .run(program(body), platform)
        .endswith("ok\n")
    )


def test_tvm_lookup_finds_a_symbol_named_as_its_own_argument(project):
    project.write(
        "tvm_lookup: true\ntensors: [{name: w, values: [1], dtype: int8, symbol: handle}]"
    )
    body = """int64_t key = 0; void *found; int code = 0;
CHECK(!_lookup_linked_param(&key, &code, 1, &found, &code, NULL) && found == handle);"""
    assert project.run(program(body), flags="-Wno-shadow") == "ok\n"
