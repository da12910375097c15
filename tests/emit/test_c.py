"""The generated C: exact under hostile flags, clean in C and C++, and independent of the values."""

import shutil

import numpy as np
import pytest

from tests.support.platforms import STRICT
from tests.support.project import HERE, parse_dump
from tests.support.samples import add_converted, awkward
from tests.support.tools import need, run


def dump_with(project, compile_command):
    need(compile_command.split()[0])
    run(f"{compile_command} -c m.c m_data.c paramgen.c", project.out)
    run(
        f"gcc -I. {HERE}/dump.c m.o m_data.o paramgen.o -no-pie -z noexecstack -o dump", project.out
    )
    return parse_dump(run("./dump", project.out))


@pytest.mark.parametrize(
    "command",
    [
        f"gcc {STRICT} -O2 -ffast-math -fsingle-precision-constant -Wdouble-promotion -Wundef",
        f"clang-19 {STRICT} -O2 -ffast-math -Wcast-align -Wmissing-variable-declarations",
        f"g++ -x c++ {STRICT} -std=c++17".replace("-std=c99", ""),
        f"clang++ -x c++ {STRICT} -std=c++17".replace("-std=c99", ""),
    ],
    ids=lambda command: command.split()[0],
)
def test_every_literal_is_exact_and_draws_no_warning(project, command):
    expected = awkward(project)
    expected["string"] = "int8", np.random.default_rng(0).integers(-128, 128, 70000, "i1")
    text = project.manifest.read_text() + "  - {file: string.npy}"
    add_converted(project.write(text, string=expected["string"][1]))
    seen = dump_with(project.build(emit="c"), command)
    for name, (_, array) in expected.items():
        assert seen[name].data == array.tobytes()[:4096], name


def test_a_compiler_that_cannot_be_asked_needs_only_a_byte_order(project):
    array = np.array([0.1, np.inf, -0.0, 1e-40], "f4")
    text = "tensors: [{file: a.npy}, {file: a.npy, name: b}]\ntargets: {ide: {%s}}"
    project.write(text % "cc: iccarm", a=array)
    assert "cannot run the compiler 'iccarm'" in run(
        "paramgen build m.yaml -o out --emit c", project.folder, 1
    )
    project.write(text % "cc: iccarm, byteorder: little")
    run("paramgen build m.yaml -o out --emit c", project.folder)
    seen = dump_with(project, "tcc -Wall -Werror")
    assert seen["a"].data == seen["b"].data == array.tobytes()
    need("avr-gcc")
    run(f"avr-gcc -mmcu=atmega2560 {STRICT} -c m.c m_data.c", project.out)


def test_a_compiler_without_nan_builtins_gets_an_error(project):
    need("tcc", "clang")
    project.write("tensors: [{file: a.npy}]", a=np.array([np.nan], "f4")).build(emit="c")
    assert "NaN's exact bits" in run("tcc -c m_data.c", project.out, None)
    mips = "clang --target=mipsel-linux-gnu -ffreestanding -c m_data.c"
    assert "quiet bit" in run(mips, project.out, None)


@pytest.mark.parametrize(
    ("defines", "spellings"),
    [
        (
            "-D__IAR_SYSTEMS_ICC__",
            ["#pragma data_alignment = 64", '#pragma location = ".qspi"', "__root"],
        ),
        ("-D_MSC_VER=1930", ["__declspec(align(64))", '__declspec(allocate(".qspi"))']),
        ("-D__CC_ARM", ["__attribute__((aligned(64)))", '__attribute__((section(".qspi")))']),
    ],
)
def test_other_compilers_get_their_own_spelling(project, defines, spellings):
    text = "tensors: [{name: w, values: [1], dtype: int8, align: 64, section: .qspi, keep: true}]"
    project.write(text).build(emit="c")
    expanded = run(f"gcc -E -P -ffreestanding -U__GNUC__ {defines} m_data.c", project.out)
    assert all(spelling in expanded for spelling in spellings), expanded[-400:]


def test_msvcs_dialect_compiles_under_clang(project):
    need("clang")
    project.write("tensors: [{name: w, values: [0.1], dtype: float32, section: .qspi}]").build(
        emit="c"
    )
    run(
        "clang --target=x86_64-pc-windows-msvc -ffreestanding -Werror -c m.c m_data.c paramgen.c",
        project.out,
    )
    assert ".qspi" in run("llvm-objdump -h m_data.o", project.out)


def test_generated_c_fits_100_columns(project):
    awkward(project)
    project.write(project.manifest.read_text().replace("long" * 100, "short")).build(emit="c")
    data = (project.out / "m_data.c").read_text()
    assert max(map(len, data[data.index("/* bool:") :].splitlines())) <= 100


def test_retraining_leaves_the_header_alone(project):
    add_converted(project)
    header = project.build().out / "m.h"
    before = header.read_bytes(), header.stat().st_mtime_ns
    project.write(
        project.manifest.read_text(), w=np.zeros((5, 3, 3, 3), "f4"), b=np.ones(5)
    ).build()
    assert (header.read_bytes(), header.stat().st_mtime_ns) == before


@pytest.mark.parametrize("emit", ["object", "c", "asm", "llvm"])
def test_outputs_do_not_depend_on_the_folder(project, tmp_path_factory, emit):
    add_converted(project)
    other = shutil.copytree(project.folder, tmp_path_factory.mktemp("x") / "elsewhere")
    for folder, seed in ((project.folder, "1"), (other, "2")):
        command = ["paramgen", "build", folder / "m.yaml", "-o", folder / "out", "--emit", emit]
        run(command, folder, env={"PYTHONHASHSEED": seed})
    for path in project.out.iterdir():
        assert path.read_bytes() == (other / "out" / path.name).read_bytes()


def test_a_mismatched_target_or_runtime_does_not_compile(project):
    need("powerpc-linux-gnu-gcc", "avr-gcc")
    project.write("tensors: [{name: w, values: [1], dtype: int32}]").build()
    assert "little-endian byte order" in run("powerpc-linux-gnu-gcc -c m.c", project.out, None)
    assert "not generated for AVR" in run("avr-gcc -mmcu=atmega2560 -c m.c", project.out, None)
    assert "8-bit bytes" in run("gcc -U__CHAR_BIT__ -D__CHAR_BIT__=16 -c m.c", project.out, None)
    runtime = project.out / "paramgen.h"
    runtime.write_text(runtime.read_text().replace("RUNTIME_VERSION 2", "RUNTIME_VERSION 1"))
    assert "different versions" in run("gcc -c m.c", project.out, None)


@pytest.mark.parametrize("emit", ["object", "c"])
def test_vector_loads_do_not_fault_on_loosely_aligned_arrays(project, emit):
    project.write(
        """tensors:
  - {file: w.npy, dtype: int8, quantize: {scheme: affine, axis: 0}}
  - {name: f, values: [1, 2, 3, 4, 5, 6, 7, 8], dtype: float32, align: 4}""",
        w=np.arange(40.0).reshape(8, 5),
    )
    main = """#include "m.h"
float a[8] = {1, 1, 1, 1, 1, 1, 1, 1};
__attribute__((noinline))
void f(void) { for (int i = 0; i < 8; i++) a[i] *= m_w_scale[i] * m_f[i]; }
int main(void) { f(); return !(a[7] > 0); }"""
    project.run(main, "clang", emit=emit, flags="-O3")


def test_a_partly_kept_section_draws_no_remark(project):
    project.write("""tensors:
  - {name: a, values: [1], dtype: int8, section: .qspi}
  - {name: b, values: [2], dtype: int8, section: .qspi, keep: true}""").build(emit="c")
    assert run("gcc -c m_data.c", project.out) == ""


def test_blobs_and_empty_tensors_are_clean_in_avrs_gnu_c(project):
    project.write("""tensors:
  - {file: m.yaml, format: raw, symbol: row}
  - {name: empty, values: [], dtype: int8}""").compile("avr", "c", flags="-std=gnu99")


@pytest.mark.parametrize("target", ["wasm32", "x86_64-pc-windows-msvc"])
def test_equal_tensors_compile_where_there_are_no_aliases(project, target):
    need("clang", "tcc")
    project.write("tensors: [{file: a.npy}, {file: a.npy, name: b}]", a=np.arange(3.0))
    cc = f"clang --target={target} -ffreestanding"
    run(f"paramgen build m.yaml -o out --emit c --cc {cc}", project.folder)
    run(f"{cc} -Werror -c m_data.c", project.out)
    run("tcc -Werror -c m_data.c", project.build(emit="c").out)
