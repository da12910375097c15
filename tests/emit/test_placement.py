"""Where tensors land in a linked image, and what the linker may drop."""

import json
import re
import zlib

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import paramgen
from paramgen.emit import object as object_emitter
from paramgen.image.payloads import Payload
from paramgen.plan.job import Job, plan_job
from tests.support.platforms import PLATFORMS
from tests.support.tools import need, run

EMITTERS = ["object", "c", "asm", "llvm"]
GC = "-Wl,--gc-sections"


def symbols(image):
    """Each symbol's address and section."""
    with open(image, "rb") as file:
        elf = ELFFile(file)
        names = [section.name for section in elf.iter_sections()]
        return {
            s.name: (s["st_value"], names[s["st_shndx"]])
            for s in elf.get_section_by_name(".symtab").iter_symbols()
            if isinstance(s["st_shndx"], int)
        }


def ten_tensors(project, options=""):
    rng = np.random.default_rng(0)
    np.savez(project.folder / "w.npz", **{f"t{i}": rng.random((4, 1024), "f4") for i in range(10)})
    quantised = "dtype: int8, quantize: {scheme: symmetric, axis: 0}"
    return project.write(f"tensors: [{{file: w.npz, {quantised}}}]\n{options}")


USES_ONE = '#include "m.h"\nvolatile int i;\nint main(void) { return m_t3[i] * m_t3_scale[i] > 9; }'


@pytest.mark.parametrize("platform", ["m4", "clang"])
@pytest.mark.parametrize("emit", EMITTERS)
def test_unused_tensors_are_dropped_and_kept_ones_are_not(project, platform, emit):
    ten_tensors(project, "overrides: [{select: t7, keep: true}]")
    linked = symbols(project.link(USES_ONE, platform, emit, link=GC))
    assert {name for name in linked if name[:3] == "m_t" and len(name) == 4} == {"m_t3", "m_t7"}
    assert "m_t3_scale" in linked
    assert not any(name.startswith("paramgen_") for name in linked)


@pytest.mark.parametrize("emit", EMITTERS)
def test_a_named_section_reaches_the_second_flash_region(project, emit):
    ten_tensors(project, "overrides: [{select: [t3, t4], section: .qspi, align: 256}]")
    image = project.link(USES_ONE, "m4", emit, link=GC)
    linked = symbols(image)
    assert linked["m_t3"][1] == ".qspi" and linked["m_t3_scale"][1] == ".rodata"
    assert linked["m_t3"][0] % 256 == 0
    assert ("m_t4" in linked) == (emit == "c")  # C has one section of each name
    run(f"arm-none-eabi-objcopy -O binary -j .qspi {image.name} qspi.bin", project.folder)
    assert project.load()["t3"].tobytes() in (project.folder / "qspi.bin").read_bytes()


@pytest.mark.parametrize("platform", ["m4", "avr", "rv32", "gcc"])
@pytest.mark.parametrize("emit", ["object", "c", "asm"])
def test_nothing_is_in_ram(project, platform, emit):
    for name in ten_tensors(project).compile(platform, emit):
        with open(project.folder / name, "rb") as file:
            for section in ELFFile(file).iter_sections():
                in_ram = section["sh_flags"] & 1 or (
                    platform == "avr" and ".rodata" in section.name
                )
                assert not (in_ram and section["sh_size"]), (name, section.name)


@pytest.mark.parametrize(
    ("platform", "emit"),  # Clang has no aliases in C for Mach-O
    [(p, e) for p in ("gcc", "mingw64", "macho") for e in EMITTERS if (p, e) != ("macho", "c")],
)
def test_equal_tensors_are_stored_once(project, platform, emit):
    rng = np.random.default_rng(0)
    same = rng.integers(0, 99, 5000, "u1")
    late = np.concatenate([same[:-1], [100]]).astype("u1")
    project.write("tensors: [{file: a.npy}, {file: b.npy}, {file: c.npy}]", a=same, b=late, c=same)
    content = (project.folder / project.compile(platform, emit)[0]).read_bytes()
    assert (content.count(same.tobytes()), content.count(late.tobytes())) == (1, 1)


@pytest.mark.parametrize(
    ("cc", "mark"),
    [
        ("gcc -fcf-protection", "IBT, SHSTK"),
        ("clang -fcf-protection", "IBT, SHSTK"),
        ("aarch64-linux-gnu-gcc -mbranch-protection=standard", "BTI"),
    ],
)
@pytest.mark.parametrize("emit", ["object", "asm"])
def test_branch_protection_and_the_stacks_permissions_survive(project, cc, mark, emit):
    need(cc.split()[0])
    ten_tensors(project, "lookup: none")
    run(f"paramgen build m.yaml -o out --emit {emit} --cc {cc}", project.folder)
    (project.out / "main.c").write_text(USES_ONE.replace(" * m_t3_scale[i]", ""))
    data = "m_data.o" if emit == "object" else "m_data.S"
    run(f"{cc} main.c {data} -nostdlib -Wl,-e,main,--fatal-warnings -o image", project.out)
    notes = run("readelf -nlW image", project.out)
    assert mark in notes and "RWE" not in notes


@pytest.mark.parametrize(
    ("lookup", "has_names", "has_table"), [("name", 1, 1), ("id", 0, 1), ("none", 0, 0)]
)
def test_lookup_can_leave_out_the_names_or_the_table(project, lookup, has_names, has_table):
    project.write(f"lookup: {lookup}\ntensors: [{{name: 'a name', values: [7], dtype: int8}}]")
    table = (project.folder / project.compile()[1]).read_bytes()
    assert (b"a name" in table, b"m_tensors" in table) == (has_names, has_table)


@pytest.mark.parametrize(
    ("emit", "flags"),
    [
        ("object", "-std=gnu99"),
        ("asm", ""),
        ("c", ""),
        ("c", "-std=gnu99"),
        ("c", "-std=gnu99 -flto -Wno-uninitialized"),
    ],
)
def test_avr_reads_past_64_kib_and_leaves_progmem_below_it(project, emit, flags):
    rng = np.random.default_rng(0)
    arrays = {name: rng.integers(0, 256, 30001, "u1") for name in "abcd"}
    project.write("tensors: [" + ", ".join(f"{{file: {n}.npy}}" for n in arrays) + "]", **arrays)
    checks = "".join(
        f"i = 30000; CHECK(m_{n}[i] == {a[-1]}); PARAMGEN_READ_SYMBOL(m_{n}, 29999, &byte, 1);"
        f'CHECK(byte == {a[-2]}); CHECK(!paramgen_find(&m_tensors, "{n}", &t));'
        f"CHECK(t.crc32 == {zlib.crc32(a)}UL && !t.data && !paramgen_check(&t));\n"
        for n, a in arrays.items()
    )
    main = f"""#include <avr/pgmspace.h>
#include "console.h"
#include "m.h"
static const char mine[] PROGMEM = "near";
volatile unsigned i;
int main(void) {{ paramgen_tensor t; uint8_t byte; console_open(); {checks}
    puts_P(mine); return console_close(); }}"""
    assert project.run(main, "avr", emit=emit, flags=flags) == "near\n"


@pytest.mark.parametrize("emit", ["object", "c"])
@pytest.mark.parametrize(
    ("users", "generated"),
    [("-std=gnu11", "-std=gnu11"), ("-std=c99", "-std=c99"), ("-x c++", "-std=gnu11 -fno-lto")],
)
def test_avr_links_with_lto_and_no_warning(project, emit, users, generated):
    need("avr-gcc")
    cc = "avr-gcc -mmcu=atmega328p -Os -flto -Wall -Werror"
    project.write("tensors: [{name: w, values: [1, 2], dtype: int16}]")
    paramgen.build(project.manifest, project.out, emit=emit, cc=cc.split())
    (project.out / "main.c").write_text(
        """#include "m.h"
int main(void) { paramgen_tensor t; int16_t first; PARAMGEN_READ_SYMBOL(m_w, 0, &first, 2);
    return first + paramgen_find(&m_tensors, "w", &t); }"""
    )
    run(f"{cc} {generated} -c m.c paramgen.c {'m_data.c' * (emit == 'c')}", project.out)
    run(f"{cc} {users} -c main.c", project.out)
    assert run(f"{cc} main.o m.o m_data.o paramgen.o", project.out) == ""


def test_a_plain_read_on_avr_does_not_compile_where_it_would_read_ram(project):
    project.write("tensors: [{name: w, values: [1, 2], dtype: int8}]").build("avr")
    (project.out / "main.c").write_text('#include "m.h"\nint get(int i) { return m_w[i]; }')
    for language in ("-std=c99", "-x c++"):
        assert "m_w[i]" in run(f"avr-gcc -mmcu=atmega328p {language} -c main.c", project.out, None)
    assert "lpm" in run("avr-gcc -mmcu=atmega328p -Os -S -o - main.c", project.out)


@pytest.mark.parametrize(
    ("array", "words"),
    [(np.zeros((100, 100), "f4"), "32,767 bytes; `split` it"), (np.zeros(2), "`dtype: float32`")],
)
def test_what_avr_cannot_hold_is_refused_by_name(project, array, words):
    message = project.write("tensors: [{file: w.npy}]", w=array).error("avr")
    assert "tensor 'w'" in message and words in message


def test_more_sections_than_16_bits_can_number(project):
    plan = plan_job(
        Job(str(project.write("tensors: [{name: t, values: 0, dtype: int32}]").manifest))
    )
    (one,) = plan.tensors
    pieces = (
        Payload(one._replace(symbol=f"t{i}"), [i.to_bytes(4, "little")], None) for i in range(66000)
    )
    with open(project.folder / "many.o", "wb") as file:
        object_emitter.emit(plan, pieces, file)
    (project.folder / "main.c").write_text(
        "int printf(const char *, ...); extern const int t1, t65279, t65999;\n"
        'int main(void) { printf("%d %d %d", t1, t65279, t65999); }'
    )
    for linker in ("bfd", "lld"):
        run(f"gcc -fuse-ld={linker} main.c many.o {GC},--fatal-warnings", project.folder)
        assert run("./a.out", project.folder) == "1 65279 65999"


@pytest.mark.parametrize("section", [".rodata", ".rodata.weights", ".eeprom"])
def test_sections_that_avr_keeps_out_of_flash_are_refused(project, section):
    project.write(f"tensors: [{{name: w, values: [1], dtype: int8, section: {section}}}]")
    assert f"{section}, which is not flash on AVR" in project.error("avr")


@pytest.mark.parametrize("platform", ["avr", "rv32", "mingw64", "mingw32"])
@pytest.mark.parametrize("emit", ["object", "c", "asm"])
def test_keep_needs_no_linker_script(project, platform, emit):
    need("llvm-nm")
    ten_tensors(project, "overrides: [{select: t7, keep: true}]")
    image = project.link("int main(void) { return 0; }", platform, emit, link=GC)
    listed = run(["llvm-nm", image], project.folder)
    assert re.findall(r"^\w+ [RT] _?(m_t\d)$", listed, re.M) == ["m_t7"]


@pytest.mark.parametrize("emit", EMITTERS)
def test_a_default_section_takes_the_table_and_the_scales_too(project, emit):
    ten_tensors(project, "section: .qspi\noverrides: [{select: t1, section: .rodata.near}]")
    project.manifest.write_text(project.manifest.read_text() + "\nbudget: {.qspi: 1 MiB}")
    assert len(project.dump("m4", emit=emit)) == 10
    linked = symbols(project.folder / "image.exe")
    ours = {n: s for n, (_, s) in linked.items() if n.startswith("m_") or n.endswith("_m")}
    assert {"m_tensors", "paramgen_index_m", "paramgen_addresses_m", "m_t3_scale"} <= ours.keys()
    assert {name for name, section in ours.items() if section != ".qspi"} == {"m_t1"}
    assert "verified 10 of 10" in run("paramgen verify m.yaml image.exe", project.folder)
    [target] = json.loads(run("paramgen report m.yaml --json", project.folder))["targets"].values()
    assert target["sections"][".qspi"]["table"] and not target["sections"][".rodata"]["table"]


def test_with_a_default_section_the_esp8266_has_nothing_in_rodata(project):
    ten_tensors(project, "section: .irom.text")
    flags = """'-DPARAMGEN_RUNTIME_SECTION=".irom.text"'"""
    for name in project.compile("xtensa", flags=flags):
        with open(project.folder / name, "rb") as file:
            assert not [s.name for s in ELFFile(file).iter_sections() if ".rodata" in s.name]


def test_a_default_section_suits_a_position_independent_host(project):
    assert len(ten_tensors(project, "section: .tables").dump("gcc-pic", emit="c")) == 10


@pytest.mark.parametrize(
    ("compiler", "cure"),
    [
        ("clang --target=thumbv7em-none-eabi -ffreestanding -fropi", "lookup: none"),
        ("arm-none-eabi-gcc -fpic", "lookup: none"),
        ("arm-none-eabi-gcc -fpic", "PARAMGEN_LOADER_RELOCATES"),
    ],
)
def test_a_table_that_would_be_wrong_or_in_ram_does_not_compile(project, compiler, cure):
    need(compiler.split()[0])
    ten_tensors(project).build("m4")
    assert cure in run(f"{compiler} -c m.c", project.out, status=None)
    if cure == "lookup: none":
        ten_tensors(project, cure).build("m4")
    run(f"{compiler} {'-D' + cure if cure.isupper() else ''} -c m.c paramgen.c", project.out)


@pytest.mark.parametrize("platform", ["m4", "mingw32"])
def test_the_assembly_is_clean_under_pedantic(project, platform):
    ten_tensors(project).build(platform, "asm")
    assert not run(f"{PLATFORMS[platform].cc} -Wpedantic -Werror -c m_data.S", project.out)


def test_the_llvm_module_compiles_for_risc_v_with_nested_flags(project):
    need("clang-19")
    cc = ["clang-19", "--target=riscv32", "-march=rv32imac", "-mabi=ilp32"]
    paramgen.build(ten_tensors(project).manifest, project.out, emit="llvm", cc=cc)
    assert not run([*cc, "-w", "-c", "m_data.ll"], project.out)


@pytest.mark.parametrize("emit", ["object", "asm", "llvm"])
def test_the_advice_for_webassembly_works(project, emit):
    need("clang")
    cc = ["clang", "--target=wasm32", "-ffreestanding"]
    with pytest.raises(paramgen.Error, match=r"use the `c` emitter$"):
        paramgen.build(ten_tensors(project).manifest, project.out, emit=emit, cc=cc)
    paramgen.build(project.manifest, project.out, emit="c", cc=cc)
    assert not run([*cc, "-c", "m.c", "m_data.c", "paramgen.c"], project.out)


@pytest.mark.parametrize(("port", "order"), [("stm8", "big"), ("s08", "big"), ("z80", "little")])
def test_sdccs_byte_order_goes_by_its_port(project, port, order):
    project.write(
        f"tensors: [{{name: w, values: [1], dtype: int16}}]\ntargets: {{t: {{byteorder: {order}}}}}"
    )
    paramgen.build(project.manifest, project.out, emit="c")
    like_sdcc = "gcc -E -ffreestanding -U__BYTE_ORDER__ -D__SDCC"
    run(f"{like_sdcc} -D__SDCC_{port} m.h", project.out)
    other = "z80" if order == "big" else "stm8"
    assert "byte order" in run(f"{like_sdcc} -D__SDCC_{other} m.h", project.out, status=None)
