"""Records, strings, fixed point and axes, as running programs see them."""

import json

import numpy as np
import pytest

import paramgen
from tests.support.platforms import PLATFORMS, STRICT
from tests.support.tools import need, run

TEXTS = ["yes", "", 'a"b\\c */ ??/ %s', "größe 猫", "two\nlines"]
MANIFEST = f"""
tensors:
  - name: motor
    doc: "ends */ no comment ??/"
    fields:
      poles: uint8
      kp: {{dtype: float32, range: [0, 2], unit: "V/A */"}}
      gains: {{dtype: q15, shape: [3]}}
      id: uint64
      on: bool
    values: {{kp: 0.75, poles: 7, gains: [0.5, 0.25, -1], id: 0xFFFFFFFFFFFFFFF1, on: true}}
  - name: units
    fields: {{m: {{dtype: int8, shape: [2, 2]}}, gain: q16.16, top: float32}}
    values:
      - {{m: [[1, 2], [3, 4]], gain: 1.5, top: inf}}
      - {{m: [[5, 6], [7, -8]], gain: -2, top: 1}}
    align: 1
  - {{name: tiny, fields: {{a: uint8}}, values: {{a: 9}}}}
  - {{name: twin, fields: {{b: int8}}, values: {{b: 9}}}}
  - {{name: labels, values: {json.dumps(TEXTS)}, dtype: string}}
  - {{name: spark, values: [[1, 2, 3], [4, 5.5, -6]], dtype: q8.8, axes: true}}
  - {{name: cube, file: cube.npy, axes: true}}
"""
CUBE = np.arange(24, dtype="f4").reshape(2, 3, 4)
START = """#include <string.h>
#include "console.h"
#include "m.h"
#define VALUES(motor, units, spark) \\
    CHECK((motor).kp == 0.75f && (motor).poles == 7 && (motor).gains[2] == -32768); \\
    CHECK((motor).id == 0xFFFFFFFFFFFFFFF1u && (motor).on == 1 && sizeof(m_motor_t) == 32); \\
    CHECK((units)[0].gain == 0x18000 && (units)[1].m[1][1] == -8 && (units)[0].top > 3e38f); \\
    CHECK((spark)[1][1] == 0x580 && (spark)[1][2] == -0x600)

static int show(const paramgen_table *table)
{
    paramgen_tensor t;
    char text[24];
    float real;
    uint32_t i;
    const char *c;
    CHECK(!paramgen_find(table, "spark", &t) && !paramgen_read_floats(&t, 4, &real, 1));
    CHECK(real == 5.5f && t.dtype == PARAMGEN_INT16 && M_SPARK_FRACTION_BITS == 8);
    CHECK(!paramgen_string(&t, 0) && !paramgen_string_count(&t));
    CHECK(paramgen_read_string(&t, 0, text, 9) == PARAMGEN_UNSUPPORTED && !text[0]);
    CHECK(!paramgen_find(table, "labels", &t) && paramgen_string_count(&t) == M_LABELS_COUNT);
    for (i = 0; i < M_LABELS_COUNT; i++) {
        CHECK(!paramgen_read_string(&t, i, text, sizeof text));
        CHECK(t.data ? !strcmp(paramgen_string(&t, i), text) : !paramgen_string(&t, i));
        for (c = text; *c; c++) printf("%02x", (unsigned char)*c);
        puts(":");
    }
    CHECK(!paramgen_string(&t, i) && paramgen_read_string(&t, i, text, 9) == PARAMGEN_OUT_OF_RANGE);
    CHECK(paramgen_read_string(&t, 0, text, 3) == PARAMGEN_TRUNCATED && !strcmp(text, "ye"));
    CHECK(paramgen_read_string(&t, 1, text, 0) == PARAMGEN_TRUNCATED && text[0] == 'y');
    return !paramgen_read_string(&t, 0, text, 4);
}
"""
LINKED = """int main(void)
{
    volatile uint8_t one = 1;
    console_open();
    VALUES(m_motor, m_units, m_spark);
    CHECK(M_UNITS_COUNT == 2 && M_UNITS_GAIN_FRACTION_BITS == 16 && m_tiny.a == m_twin.b);
    CHECK(m_cube[one][2][3] == 23 && m_units[one].m[0][one] == 6 && sizeof m_spark == 12);
    CHECK(m_labels_at(0)[one] == 'e' && !m_labels_at(one)[0] && !m_labels_at(M_LABELS_COUNT));
#ifdef __AVR__
    CHECK(!m_motor_from(&m_tensors));
#else
    CHECK(m_motor_from(&m_tensors) == &m_motor && m_cube_from(&m_tensors)[1][0][1] == 13);
#endif
    CHECK(show(&m_tensors));
    return console_close();
}"""
PACKED = """static unsigned char flash[] __attribute__((aligned(16))) = {%s};
static int copy(void *from, uint32_t at, void *dst, size_t n)
{
    return !memcpy(dst, (char *)from + at, n);
}
int main(void)
{
    paramgen_table pack;
    CHECK(!paramgen_open(&pack, flash, sizeof flash, M_TENSORS_SCHEMA) && show(&pack));
    VALUES(*m_motor_from(&pack), m_units_from(&pack), m_spark_from(&pack));
    CHECK(!paramgen_open_reader(&pack, copy, flash, sizeof flash, M_TENSORS_SCHEMA));
    CHECK(show(&pack) && !m_motor_from(&pack));
    CHECK(paramgen_open(&pack, flash, 130, M_TENSORS_SCHEMA) && !m_motor_from(&pack));
    return 0;
}"""
SHOWN = "".join(f"{text.encode().hex()}:\n" for text in TEXTS)
EMITTERS = "object", "c", "asm", "llvm"


@pytest.mark.parametrize(
    ("platform", "emit"),
    [
        *(("powerpc", emit) for emit in EMITTERS),
        *(("avr", emit) for emit in EMITTERS[:3]),
        ("gcc-lto", "c"),
        ("gcc-lto", "object"),
        ("clang-lto", "llvm"),
        ("clang", "c"),
        ("m0", "object"),
    ],
)
def test_a_program_reads_them_by_symbol_and_by_lookup(project, platform, emit):
    assert project.write(MANIFEST, cube=CUBE).run(START + LINKED, platform, emit=emit) == SHOWN
    if PLATFORMS[platform].byteorder == "big" and emit == "c":
        (project.folder / "m.yaml").write_text(
            f"{MANIFEST}targets: {{t: {{cc: {PLATFORMS[platform].cc}}}}}"
        )
        run("paramgen verify m.yaml image.exe", project.folder)
        assert "record" in run("paramgen report m.yaml", project.folder)


@pytest.mark.parametrize("platform", ["gcc", "powerpc"])
def test_a_program_reads_them_from_a_pack(project, platform):
    project.write(f"{MANIFEST}packs: only", cube=CUBE)
    path = project.folder / "m.pack"
    paramgen.pack(project.manifest, path, cc=PLATFORMS[platform].require().words)
    main = START + PACKED % ",".join(map(str, path.read_bytes()))
    assert project.run(main, platform) == 2 * SHOWN
    listing = [line.split()[:3] for line in run("paramgen inspect m.pack", path.parent).split("\n")]
    assert ["labels", "string", "5"] in listing and ["units", "uint8", "2x12"] in listing

    project.write("tensors: [{file: m.pack, select: labels}]")
    assert project.load()["labels"].array().tolist() == TEXTS
    if platform == "powerpc":
        project.write("tensors: [{file: m.pack, select: units}]")
        with pytest.raises(paramgen.Error, match="records in the other byte order"):
            project.load()


@pytest.mark.parametrize(
    "compiler",
    [
        f"gcc {STRICT}",
        f"clang {STRICT} -Wcast-align -Wpadded -Wno-error=padded",
        "g++ -x c++ -std=c++17 -Wall -Wextra -Wpedantic -Werror",
        "avr-gcc -mmcu=atmega328p -std=gnu99 -Wall -Wextra -Werror",
        "avr-gcc -mmcu=atmega328p -std=c99 -Wall -Wextra -Werror",
        "xtensa-lx106-elf-gcc -ffreestanding -Wall -Werror",
    ],
)
def test_the_generated_files_compile_cleanly(project, compiler):
    need(compiler.split()[0])
    project.write(MANIFEST + "targets: {t: {byteorder: little}}", cube=CUBE)
    paramgen.build(project.manifest, project.out, emit="c")
    (project.out / "use.c").write_text('#include "m.h"\n')
    run(f"{compiler} -c use.c m.c m_data.c paramgen.c", project.out)


def test_a_compiler_that_lays_a_record_out_otherwise_is_stopped(project):
    project.write(MANIFEST, cube=CUBE).build()
    (project.out / "use.c").write_text(
        '#include "paramgen.h"\n#define float double\n#include "m.h"'
    )
    assert "m_motor_t_layout" in run("gcc -c use.c", project.out, status=1)


def test_large_ones_cross_the_c_emitters_blocks(project):
    rows = np.random.default_rng(0).integers(0, 200, (9000, 3))
    np.savetxt(project.folder / "r.csv", rows, "%d", ",", header="a,b,c", comments="")
    (project.folder / "s.txt").write_text("".join(f"word {n}\n" for n in range(9000)))
    manifest = """tensors:
      - {file: r.csv, fields: {a: uint8, b: float64, c: int16}}
      - {file: s.txt, dtype: string}
      - {file: g.npy, axes: true}"""
    project.write(manifest, g=np.arange(70_007).astype("u1").reshape(-1, 7))
    main = """#include "console.h"
    #include "m.h"
    int main(void) {
        paramgen_tensor t;
        for (uint32_t id = 0; id < 3; id++)
            CHECK(!paramgen_get(&m_tensors, id, &t) && !paramgen_check(&t));
        printf("%d %s %d", m_r[8999].c, m_s_at(8999), m_g[10000][6]);
    }"""
    assert project.run(main, emit="c") == f"{rows[-1, 2]} word 8999 {70_006 % 256}"
