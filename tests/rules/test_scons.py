"""The SCons tool in the kinds of project that it meets. test_rebuilds.py has the shared rest."""

import re
import subprocess

import pytest

from tests.support.docs import blocks
from tests.support.kws import (
    assert_packs,
    follow,
    misplace_constants,
    on_m4,
    says,
    train,
    write_kws,
)
from tests.support.tools import need, run

PAGE = "docs/scons.md"
HOST = """
env = Environment(ENV=os.environ, tools=["gcc", "gnulink"], PARAMGEN_TARGET="host")
env.Tool(paramgen.scons_tool)
"""
PROGRAM = 'env.Program("program", ["main.c", env.Params("kws.yaml")])\n'


@pytest.fixture
def folder(tmp_path):
    return write_kws(tmp_path / "my proj")


@pytest.fixture
def scons(folder, installed):
    def scons(options="", sconstruct=None, status=0):
        if sconstruct:
            (folder / "SConstruct").write_text(f"import os, paramgen\n{sconstruct}")
        return run(f"scons -Qj2 {options}", folder, status, installed.env)

    return scons


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file() and ".sconsign" not in path.name}


def test_the_first_image_with_its_packs_and_verification(folder, installed, scons):
    first, _, additions = blocks(PAGE, "python")
    (folder / "SConstruct").write_text(first + additions)
    output = follow(PAGE, folder, installed.env)
    assert output.endswith(says(1)) and "verified 1 of 1 tensor" in output
    assert_packs(folder, "run 42")
    assert "paramgen" not in scons()

    output = scons(sconstruct=first + additions.replace("run 42", "$HOME; `x` \\\"'"))
    assert output.count("paramgen") == 1
    assert_packs(folder, "$HOME; `x` \"'")

    misplace_constants(folder)
    for _ in range(2):
        assert "RAM" in scons("-j1", first + additions + "Depends(firmware, 'board/mps2.ld')", 2)


def test_the_manifest_can_give_the_toolchains(folder, scons):
    scons(sconstruct=blocks(PAGE, "python")[1])
    assert run([folder / "build/host/firmware.elf"], folder) == says(1)
    assert on_m4(folder / "build/m4/firmware.elf") == says(1)


@pytest.mark.parametrize("duplicate", [0, 1])
def test_variants_with_a_dry_run_the_implicit_cache_and_cleaning(duplicate, folder, scons):
    """Variant `a` makes its own weights, and `b` takes those of the source folder."""
    source = folder / "src"
    source.mkdir()
    for name in ("kws.yaml", "kws.safetensors", "main.c"):
        (folder / name).rename(source / name)
    train(source / "trained.safetensors", 2)
    (source / "SConscript").write_text(f"""Import("env", "variant")
{PROGRAM}
if variant == "a":
    env.Command("kws.safetensors", "trained.safetensors", Copy("$TARGET", "$SOURCE"))
""")
    sconstruct = f"""{HOST}
for variant in "ab":
    exports = dict(env=env.Clone(), variant=variant)
    SConscript("src/SConscript", exports, variant_dir=f"out/{{variant}}", duplicate={duplicate})
"""
    sources = files(folder) | {folder / "SConstruct"}

    def built():
        scons("--implicit-cache")
        return [run([folder / "out" / variant / "program"], folder) for variant in "ab"]

    assert scons("-n", sconstruct).count("paramgen build") == 2
    assert files(folder) == sources
    assert built() == [says(2), says(1)]
    assert "paramgen" not in scons("--implicit-cache")
    for name, value in (("trained", 3), ("kws", 4)):
        (source / f"{name}.safetensors").unlink()  # a duplicate may be a hard link to it
        train(source / f"{name}.safetensors", value, "renamed")
    assert built() == [says(3, "renamed"), says(4, "renamed")]
    scons("-c")
    copies = {folder / "out" / v / path.name for v in "ab" for path in files(source) if duplicate}
    assert files(folder) - copies == sources


@pytest.mark.parametrize("duplicate", [0, 1])
def test_a_manifest_in_a_variant_folder_reads_weights_outside_it(duplicate, folder, scons):
    source = folder / "src"
    source.mkdir()
    (folder / "main.c").rename(source / "main.c")
    (source / "kws.yaml").write_text("tensors: [{file: ../kws.safetensors}]")
    (source / "SConscript").write_text(f'Import("env")\n{PROGRAM}')
    call = f'SConscript("src/SConscript", "env", variant_dir="out/a", duplicate={duplicate})'
    for value in (1, 2):
        train(folder / "kws.safetensors", value)
        scons(sconstruct=HOST + call)
        assert run([folder / "out/a/program"], folder) == says(value)


def test_the_target_may_come_from_another_variable(folder, scons):
    output = scons("-n", HOST + 'env.Params("kws.yaml", PARAMGEN_TARGET="$BOARD", BOARD="m4")')
    assert "paramgen build kws.yaml -t m4" in output


def test_shared_libraries_take_the_same_objects(folder, scons):
    (folder / "more.yaml").write_text("tensors: [{name: w, values: [1], dtype: int8}]")
    sconstruct = f"""{HOST}
env.Append(CCFLAGS=["-fno-pie"], LINKFLAGS=["-no-pie"], SHLINKFLAGS=["-shared"])
more = env.Params("more.yaml", PARAMGEN_TARGET=None, PARAMGEN_EMIT="c")
objects = [env.SharedObject("main.c"), env.Params("kws.yaml"), more]
env.LoadableModule("module", objects)
env.Program("program", [], LIBS=env.SharedLibrary("model", objects), RPATH=".")
"""
    scons(sconstruct=sconstruct)
    assert run([folder / "program"], folder) == says(1)


def test_a_dry_run_needs_neither_the_manifest_nor_the_weights_yet(folder, scons):
    copies = ""
    for name in ("kws.yaml", "kws.safetensors"):
        (folder / name).rename(folder / f"{name}.in")
        copies += f'env.Command("{name}", "{name}.in", Copy("$TARGET", "$SOURCE"))\n'
    sources = files(folder) | {folder / "SConstruct"}
    assert "paramgen build kws.yaml" in scons("-n", HOST + PROGRAM + copies)
    assert files(folder) == sources
    scons("--implicit-cache program")
    assert run([folder / "program"], folder) == says(1)
    scons("-c program")
    assert files(folder) == sources


def test_every_emitter_gives_the_values(folder, scons):
    need("clang")
    sconstruct = f"""{HOST}
for emit in ("object", "c", "asm", "llvm"):
    each = env.Clone(PARAMGEN_EMIT=emit, PARAMGEN_DIR="my out", CCFLAGS=["-Wall", "-Werror"])
    each["CC"] = "clang" if emit == "llvm" else "gcc"
    each.Program(emit, [each.Object(emit, "main.c"), each.Params("kws.yaml")])
"""
    scons(sconstruct=sconstruct)
    for emit in ("object", "c", "asm", "llvm"):
        assert run([folder / emit], folder) == says(1), emit
    assert len(list(folder.glob("my out/*/kws_data.[ocSl]*"))) == 7


# Hard float: the linker refuses an object that was made without these flags.
REPOS = """
CPU = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16"
LINK = f"{CPU} --specs=rdimon.specs -nostartfiles -T board/mps2.ld -Wl,--fatal-warnings"
common = dict(CC="arm-none-eabi-gcc", LINKFLAGS=LINK, PARAMGEN_TARGET="m4")
repos = {}

env = repos["modm"] = Environment(tools=[paramgen.scons_tool], ENV=os.environ)
env.Tool("gcc"), env.Tool("gnulink")
env.Replace(CCFLAGS=["$ARCHFLAGS", "-Wundef", "-Werror"], **common)

repos["panda"] = Environment(
    ENV=os.environ, OBJPREFIX="obj/panda/", AR="false", tools=["gcc", "gnulink", "ar"], **common,
    CFLAGS=[*CPU.split(), "-nostdlib", "-fno-builtin", "-fsingle-precision-constant", "-Werror"],
    CPPDEFINES={"VERSION": r'\\"DEV 1\\"'},
)

SetOption("implicit_cache", True), SetOption("max_drift", 1)
repos["flipper"] = Environment(
    ENV={"PATH": os.environ["PATH"]}, tools=["gcc", "gnulink"], **common,
    CCFLAGS=[*CPU.split(), *"-Wall -Wextra -Wredundant-decls -Wdouble-promotion -Werror".split()],
)

env = repos["rtthread"] = Environment(ENV=os.environ, tools=["gcc", "gnulink"], **common)
env.Replace(CCFLAGS=f" {CPU} -Dgcc ", CPPPATH="board")

env = repos["iar"] = env.Clone(CC="sh iccarm", LINK=common["CC"], PARAMGEN_EMIT="c")

for name, env in repos.items():
    env.Tool(paramgen.scons_tool)
    before = env.Dictionary().copy()
    objects = [env.Params("kws.yaml"), env.Params("more.yaml", PARAMGEN_TARGET=None)]
    assert {key for key in env.Dictionary() if env[key] is not before.get(key)} <= {"CPPPATH"}
    objects += [env.Object(f"{name}{i}", c) for i, c in enumerate(["main.c", "board/startup.c"])]
    env.Program(f"{name}.elf", objects)
repos["modm"]["ARCHFLAGS"] = CPU.split()
"""


def test_environments_like_those_of_real_firmware_repos(folder, scons):
    (folder / "iccarm").write_text(
        'case "$*" in *-fno-lto*) exit 2 ;; esac; exec arm-none-eabi-gcc "$@"'
    )
    with open(folder / "kws.yaml", "a") as manifest:
        manifest.write("    byteorder: little\n")
    (folder / "more.yaml").write_text(
        "tensors: [{name: w, values: [1], dtype: int8}]\ntargets: {m4: {byteorder: little}}"
    )
    scons("modm.elf panda.elf flipper.elf rtthread.elf iar.elf", REPOS)
    images = list(folder.glob("*.elf"))
    assert [on_m4(image) for image in images] == [says(1)] * 5


def test_two_steps_run_at_once(folder, scons):
    """Each probe waits for the other to start."""
    (folder / "meet").write_text("""touch $$.arrived
for i in $(seq 600); do [ $(ls *.arrived | wc -l) = 2 ] && exec gcc "$@"; sleep 0.05; done; false
""")
    steps = 'env["CC"] = "sh meet"\nfor name in "ab": env.ParamPack(f"{name}.pack", "kws.yaml")'
    scons(sconstruct=HOST + steps)
    assert (folder / "a.pack").read_bytes() == (folder / "b.pack").read_bytes()


def test_a_null_build_reads_no_weights_and_starts_nothing(folder, scons):
    scons(sconstruct=HOST + PROGRAM)
    watch = (
        "import sys; sys.addaudithook(lambda e, a: e in WATCHED and os.write(1, b'%a\\n' % (a,)))"
    )
    watched = "\nWATCHED = {'open', 'import', 'subprocess.Popen'}\n"
    seen = scons(sconstruct=HOST + watched + watch + "\n" + PROGRAM)
    assert "main.c" in seen and "is up to date" in seen
    assert not re.findall(r"kws\.safetensors|'numpy'|'yaml'|paramgen\.pipeline|/bin/sh", seen)


def test_an_interactive_session_sees_new_weights(folder, installed):
    (folder / "SConstruct").write_text(f"import os, paramgen\n{HOST}{PROGRAM}")
    train(folder / "new.safetensors", 2)
    session = "build program\n!./program\n!cp new.safetensors kws.safetensors\n" * 2
    done = subprocess.run(
        [installed.bin / "scons", "-Q", "--interactive"],
        input=session,
        cwd=folder,
        text=True,
        capture_output=True,
        timeout=120,
    )
    assert re.findall(r"w starts.*\n", done.stdout) == [says(1), says(2)], done


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('env.Params("kws.yaml", PARAMGEN_EMIT="obj")', "unknown emitter 'obj'"),
        ('env.Params("kws.yaml", PARAMGEN_TARGET=None)', "host, m4"),
        ('env.Params("kws.yaml", CC="no-such-cc")', "cannot run the compiler 'no-such-cc'"),
        ('[env.Params("kws.yaml", PARAMGEN_TARGET=t) for t in ("host", "m4")]', "env.Clone()"),
        ('env.Params("kws.yaml", CXXFLAGS="-mcpu=cortex-m4")', "only CXXFLAGS has -mcpu=cortex-m4"),
        ('env.ParamTargets("main.c")', "main.c:"),
        ('env.ParamTargets("dsp.yaml")["dsp"].Params("dsp.yaml")', "needs a `toolchain` or `cc`"),
    ],
)
def test_a_mistake_gets_one_clear_error(call, message, folder, scons):
    (folder / "dsp.yaml").write_text("tensors: [{file: kws.safetensors}]\ntargets: {dsp: {}}")
    assert scons(sconstruct=HOST + call, status=2).count(message) == 1


def test_weights_that_change_after_they_are_signed_reach_no_cache(folder, scons):
    train(folder / "old.safetensors", 1)
    train(folder / "new.safetensors", 2)
    retrain = """
if ARGUMENTS.get("retrain"):  # after SCons has looked in the cache, and before paramgen starts
    env["PRINT_CMD_LINE_FUNC"] = lambda *_: os.system("cp new.safetensors kws.safetensors")
"""
    said = scons("retrain=1", f'{HOST}CacheDir("cache"){retrain}{PROGRAM}', status=None)
    assert "kws.safetensors changed while it was being read" in said
    (folder / "old.safetensors").replace(folder / "kws.safetensors")
    scons()
    assert run("./program", folder) == says(1)


@pytest.mark.parametrize("emit", ["object", "asm"])
def test_a_long_include_path_goes_through_the_response_file(folder, scons, emit):
    need("clang")
    long_lines = f"""
env["CC"] = "clang"
env["CCCOM"] = "${{TEMPFILE('%s')}}" % env["CCCOM"]
env.Append(CPPPATH=[f"/absent/{{n}}/{{'x' * 200}}" for n in range(700)], PARAMGEN_EMIT="{emit}")
"""
    scons(sconstruct=HOST + long_lines + PROGRAM)
    assert run("./program", folder) == says(1)


@pytest.mark.parametrize(
    ("toolchain", "said"),
    [("powerpc-linux-gnu", "is big-endian"), ("absent", "give the target its `byteorder`")],
)
def test_the_hosts_compiler_makes_no_pack_in_the_wrong_byte_order(folder, scons, toolchain, said):
    need("powerpc-linux-gnu-gcc")
    manifest = f"tensors: [{{file: kws.safetensors}}]\ntargets: {{t: {{toolchain: {toolchain}}}}}"
    (folder / "kws.yaml").write_text(manifest)
    pack = 'env.ParamPack("kws.pack", "kws.yaml", PARAMGEN_TARGET="t")'
    assert said in scons(sconstruct=HOST + pack, status=None)
    assert not (folder / "kws.pack").exists()


LINKS = """
env = Environment(ENV=os.environ, tools=["gcc", "gnulink", "ar"])
env.Tool(paramgen.scons_tool)
"""
USES_SYMBOL = '#include "t.h"\nint main(void) { return t_w[0] - 7; }\n'
USES_LOOKUP = """#include "t.h"
int NAME(void) { paramgen_tensor t; return paramgen_find(&t_tensors, "w", &t); }
"""


def test_an_unused_runtime_is_not_linked_even_without_gc_sections(folder, scons):
    (folder / "t.yaml").write_text("tensors: {name: w, values: [7], dtype: int8}")
    (folder / "direct.c").write_text(USES_SYMBOL)
    (folder / "finds.c").write_text(USES_LOOKUP.replace("NAME", "main"))
    (folder / "library.c").write_text(USES_LOOKUP.replace("NAME", "look"))
    (folder / "calls.c").write_text("int look(void);\nint main(void) { return look(); }\n")
    programs = """
params = env.Params("t.yaml")
env.Program("direct", [params, "direct.c"])
env.Program("finds", [params, "finds.c"])
env.Program("calls", [params, "calls.c"], LIBS=[env.Library("library.c")])
"""
    scons(sconstruct=LINKS + programs)
    for program in "direct", "finds", "calls":
        run([folder / program], folder)
        assert ("paramgen_find" in run(["nm", program], folder)) == (program != "direct")
    assert "is up to date" in scons()


def test_a_project_that_scans_for_sources_outside_its_build_path_builds_twice(folder, scons):
    (folder / "main.c").write_text(USES_SYMBOL)
    (folder / "t.yaml").write_text("tensors: {name: w, values: [7], dtype: int8}")
    as_modm_does = """
import glob
env["BUILDPATH"] = os.path.abspath("build/board/scons-release")
found = glob.glob("**/*.c", recursive=True)
sources = [name for name in found if not name.startswith(("build/board/", "board/"))]
env.Program("program", [sources, env.Params("t.yaml")])
"""
    scons(sconstruct=LINKS + as_modm_does)
    assert "is up to date" in scons()
