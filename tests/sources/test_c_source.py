import random
from pathlib import Path

import numpy as np
import pytest

import paramgen
from paramgen import sources
from paramgen.cli.draft import draft
from paramgen.core import limits
from paramgen.core.dtypes import DTYPES
from paramgen.core.errors import Error
from paramgen.manifest.model import Reading
from paramgen.sources.source import Source
from tests.support.docs import blocks
from tests.support.reading import (
    assert_same,
    error_of,
    items,
    load,
    mutants,
    only,
    read,
    refusal,
    usable,
)
from tests.support.tools import need, run

TYPES = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]
PRELUDE = """#include <stdint.h>
#include <math.h>
#define Q(x, n) ((int32_t)((x) * (1 << n) + ((x) < 0 ? -0.5 : 0.5)))
#define F(x) x##f
#define SECOND(a, b, ...) b
enum { A = 3, B, C = B * 2 };
typedef struct { int16_t re, im; } pair;
"""
FIXED = [
    "int16_t {}[][2][3] = {{ 1, 2, 3, {{4}}, [2][1] = {{5, 6}}, 7, [0][0][1] = 8, 9 }}",
    "pair {}[4] = {{ {{.im = 2}}, 3, 4, [3].re = 5, 6 }}",
    "int32_t {}[] = {{ Q(0.3, 15), Q(-0.7, 12), -7 / 2, -7 % 2, -1 < 1u, 'a', sizeof(pair), 010 }}",
    "float {}[] = {{ F(1.), 0x1.8p1, 1E5, M_PI, 1 / 3, 1.f / 3, 1.00000005960464477539062501f }}",
    'unsigned char {}[][6] = {{ "a\\x1" "2\\n", "/*\\0" }}',
    "int64_t {}[] = {{ -0x80000000, -2147483648, 1ULL << 40, INT32_MIN, 0 ? 1 / 0 : C }}",
    "int {}[] = {{\n#if -1 > 0u && 1 << 40\n1,\n#elif 1\n2,\n#endif\n3 // \\\n, 4\n}}",
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def source(text, name="t.h"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


def expression(rng, depth=3):
    if not depth or rng.random() < 0.2:
        number = rng.getrandbits(rng.choice([3, 8, 31, 32, 40]))
        return rng.choice([f"{number}", f"{number:#x}", f"0{number:o}", f"{number}u", "B"])
    a, b, c = (expression(rng, depth - 1) for _ in range(3))
    sign = rng.choice(["+", "-", "*", "/", "%", "&", "|", "^", "<", "==", "&&"])
    b = f"({b} | 1)" if sign in "/%" else b
    forms = [f"({a} {sign} {b})"] * 4 + [f"({a} >> 3)", f"({a} ? {b} : {c})", f"(- {a})", f"~{a}"]
    return rng.choice([*forms, f"({rng.choice(TYPES)}){a}"])


def declarations(rng):
    yield from (text.format(f"fixed{n}") for n, text in enumerate(FIXED))
    for n in range(300):
        yield f"{rng.choice([*TYPES, 'float', 'double'])} e{n}[] = {{ {expression(rng)} }}"
    literals = [
        lambda: f"0x{rng.getrandbits(8):02x}",
        lambda: str(rng.randint(-99, 99)),
        lambda: f"(int8_t)0x{rng.getrandbits(8):X}",
        lambda: f"{rng.uniform(-99, 99):.12f}{rng.choice(['', 'f'])}",
    ]
    for n in range(60):
        cells = [rng.choice(literals[n % 4 : n % 4 + 1 + n % 7 // 6])() for _ in range(120)]
        if n % 3 == 0:
            cells = [f"{{{', '.join(cells[at : at + 3])}}}" for at in range(0, 120, 3)]
        sizes = rng.choice(["[][3]", "[50][4]"] + ["[]", "[130]", "[][7]"] * (n % 3 > 0))
        yield f"{rng.choice(['int16_t', 'float', 'double'])} r{n}{sizes} = {{ {', '.join(cells)} }}"


@pytest.mark.parametrize("extra", ["", "int last[] = { SECOND(1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2) };"])
def test_values_are_a_real_compiler_s(extra):
    need("arm-none-eabi-gcc")
    from elftools.elf.elffile import ELFFile

    text = PRELUDE + "".join(f"{line};\n" for line in declarations(random.Random(1))) + extra
    source(text, "t.c")
    run("arm-none-eabi-gcc -w -c -fdata-sections -fno-zero-initialized-in-bss t.c", ".")
    tensors = read("t.c")
    with open("t.o", "rb") as file:
        sections = ELFFile(file).iter_sections()
        compiled = {s.name[6:]: s.data() for s in sections if s.name.startswith(".data.")}
    assert tensors.keys() == compiled.keys()
    undefined = {name for name, tensor in tensors.items() if refusal(tensor)}
    assert len(undefined) < 40
    for name, tensor in tensors.items():
        if name in undefined:
            assert name[0] == "e", refusal(tensor)
            assert "overflows" in refusal(tensor)
        else:
            assert b"".join(tensor.data()) == compiled[name], name


@pytest.mark.parametrize(
    "text",
    [
        '#include "t_data.h"\nalignas(16) const short g[] = {1, 2};\nconst int g_len = 2;',
        "#include <Arduino.h>\n#ifndef G\n#define G\nconst int16_t g[] PROGMEM = {1, 2};\n#endif",
        'static ALIGN(4) const q15_t __attribute__((section(".x"))) g[2] ATTRIBUTE = {1, 2};',
        "namespace a { constexpr int n = 2; constexpr std::array<std::int16_t, a::n> g{{1, 2}}; }",
        'extern "C" { using T = short; [[maybe_unused]] T g[]{static_cast<T>(1.5), T(2)}; }',
        "short f(int i) { int x = 0; b[i] = 1; static const short g[] = {1, 2}; return g[i]; }",
        "struct S { void f() {} static constexpr short g[] = {1, 2}; };",
        "struct s *f(void) { return 0; }\nshort g[] = {1, 2};",
        '#include "x.h"\n#if ESP\n#define A\n#else\n#define A ROM\n#endif\nshort g[] A = {1, 2};',
        '#include "x.h"\n#ifndef G_H\n#define G_H 1\n#define N 2\nshort g[N] = {1, 2};\n#endif',
        "short *p, x = 3, g[] = {1, 2}, buffer[9];",
    ],
)
def test_the_only_array_is_found_in_c_and_cplusplus_and_named_after_the_file(text):
    assert_same(load(source(text, "t.cc"))["t"], np.int16([1, 2]))


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ("int bad[] = {GAIN, 1}", "`GAIN`"),
        ("float bad[] = {sinf(1)}", "`sinf`"),
        ("int bad[1] = {1, 2}", "more values"),
        ("int bad[] = {1 2}", "not written as"),
        ("const int *bad[] = {good}", "pointers"),
        ("void (*bad[])(void) = {f}", "pointers"),
        ("long bad[] = {5000000000}", "32 bits"),
        ("thing bad[4] = {1, 2}", "unknown type"),
        ("char bad[2000000000] = {1}", "limit"),
        ('int bad[] = {1,\n#include "absent.inc"\n}', "absent.inc"),
        ('#include "absent.h"\nint bad[] = {1,\n#if REV\n2\n#endif\n}', "absent.h"),
        ('#include "absent.h"\n#ifndef N\n#define N 2\n#endif\nint bad[N] = {1}', "absent.h"),
        (f"int bad[] = {{{'(' * 5000}1{')' * 5000}}}", "nested"),
    ],
    ids=lambda text: text[:30],
)
def test_an_array_that_cannot_be_read_is_listed_as_refused(declaration, words):
    tensors = read(source(f"int good[] = {{1}};\n{declaration};\n"))
    assert words in refusal(tensors["bad"])
    assert not refusal(tensors["good"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("int t[] = {1, 2,", "never closed"),
        ("int a[] = {1}\nint b[] = {2};", "semicolon"),
        ("#if 1\nint t[] = {1};", "Unterminated"),
        ("#error pick a board\n", "pick a board"),
        ('#include "t.h"\n', "limit of 64"),
        (
            "#define A0 1,\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40)) + "A40",
            "limit",
        ),
        ("#define D(x) x x\n" + "D(" * 40 + "1" + ")" * 40, "limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_broken_or_boundless_source_is_an_error(text, words, monkeypatch):
    monkeypatch.setattr(limits, "C_TOKENS", 20_000)
    assert words in error_of(source(text))


def test_lists_in_macros_and_unknown_types_are_untyped():
    text = "#define ROW 1, 2\n#define M {{ROW}, \\\n {3, 4.5}}\n#define N 4\nbyte b[] = {7, 8};"
    assert all(item.hints.untyped for item in items(source(text)).values())
    assert {n: a.tolist() for n, a in load("t.h").items()} == {"b": [7, 8], "M": [[1, 2], [3, 4.5]]}


def test_a_plain_list_under_a_dtype_keeps_the_one_axis_of_released_schemas():
    assert only(source("int t[2][2] = {1, -2, 3, 4};")).shape == (2, 2)
    assert only("t.h", dtype=DTYPES["int8"]).shape == (4,)


def test_an_earlier_declaration_gives_the_size():
    assert only(source("extern int t[3];\nint t[] = {1};")).tolist() == [1, 0, 0]


def test_headers_are_inputs_and_stay_within_the_named_folders():
    source("#define N 2\n", "inc/n.h")
    source('#include <n.h>\n#include "absent.h"\nint t[N] = {K};', "src/t.c")
    reading = Reading(include_dirs=("inc",), defines=(("K", "7"),))
    file = Source.at("src/t.c")._replace(reading=reading)
    sources.touch_side_files(file)
    assert list(file.inputs.used) == ["src/t.c", "inc/n.h"]
    assert only("src/t.c", **reading._asdict()).tolist() == [7, 0]
    source(f'#include "{Path("inc/n.h").resolve()}"\nint t[N] = {{1}};', "src/t.c")
    assert "`N`" in refusal(read("src/t.c")["t"])


def test_a_define_that_the_file_overrules_is_an_error():
    assert "#ifndef N" in error_of(source("#define N 2\nint t[] = {N};"), defines=(("N", "3"),))


def test_a_dtype_leaves_out_strings_and_picks_the_sign_of_the_same_bits():
    text = 'const char *names[] = {"a"};\nconst char id[] = "b";\nint8_t model[] = {0xff};'
    assert list(read(source(text))) == ["names", "id", "t"]
    assert only("t.h", dtype=DTYPES["uint8"]).tolist() == [255]


def test_init_writes_a_manifest_that_builds():
    text = 'const char *s[] = {"a"};\nfloat f[] = {0.5};\nbyte b[] = {1};\nint x[] = {X};'
    Path("m.yaml").write_text(draft([source(text)]))
    assert {n: t.values().tolist() for n, t in paramgen.load("m.yaml").items()} == {
        "f": [0.5],
        "b": [1],
    }


def test_the_manual_s_example_gives_what_it_says():
    source(blocks("docs/formats.md#C and C++ sources", "c")[0], "tables.c")
    Path("m.yaml").write_text(blocks("docs/formats.md#C and C++ sources", "yaml")[0])
    tensors = paramgen.load("m.yaml")
    assert tensors["gains"].array().tolist() == [[48, 200], [-1, 0]]
    assert tensors["taps"].array().tolist() == [0.25, 0.5]


def test_a_damaged_source_gives_whole_tensors_or_our_error():
    text = PRELUDE + "".join(f"{line.format(f't{n}')};\n" for n, line in enumerate(FIXED))
    outcomes = set()
    for mutant in mutants(text.encode(), 150, b'019 \n,;.-"[]{}()#/*=x\xff'):
        Path("t.c").write_bytes(mutant)
        try:
            assert all(sum(map(len, t.data())) == t.nbytes for t in usable("t.c").values())
            outcomes.add("read")
        except Error:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
