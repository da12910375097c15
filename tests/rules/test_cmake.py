"""The CMake package across generators and sources of flags. test_rebuilds.py has the rest."""

import shutil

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

PAGE = "docs/cmake.md"
FIRST, ADDITIONS, INTERFACE, GENERATED = blocks(PAGE, "cmake")
START = FIRST.split("\n\n")[0] + "\n"
CPU = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16"
NO_CPU = [
    "-DCMAKE_SYSTEM_NAME=Generic",
    "-DCMAKE_C_COMPILER=arm-none-eabi-gcc",
    "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
]
FIRMWARE = f"""
function(firmware name library)
  add_executable(${{name}} main.c board/startup.c)
  target_link_libraries(${{name}} PRIVATE ${{library}})
  target_link_options(${{name}} PRIVATE {CPU} --specs=rdimon.specs -nostartfiles
    "-T${{CMAKE_SOURCE_DIR}}/board/mps2.ld" -Wl,--fatal-warnings)
endfunction()
"""


@pytest.fixture
def folder(tmp_path):
    need("cmake", "ninja", "make")
    return write_kws(tmp_path / "my proj")


@pytest.fixture
def configure(folder, installed):
    """With no paramgen_DIR: the package is found through PATH."""

    def configure(lists, *options, generator="Ninja", status=0):
        (folder / "CMakeLists.txt").write_text(lists)
        return run(["cmake", "-G", generator, "-Bbuild", *options], folder, status, installed.env)

    return configure


def build(folder, options="", status=0):
    return run(f"cmake --build build -j2 {options}", folder, status)


def test_the_first_image_with_its_packs_and_verification(folder, installed):
    (folder / "CMakeLists.txt").write_text(FIRST + ADDITIONS)
    output = follow(PAGE, folder, installed.env)
    assert output.endswith(says(1)) and "verified 1 of 1 tensor" in output
    assert_packs(folder / "build", "run 42")
    assert "paramgen " not in build(folder)

    pack = (folder / "build/kws.pack").read_bytes()
    (folder / "kws.safetensors").unlink()
    train(folder / "other.safetensors", 2, "v")
    manifest = folder / "kws.yaml"
    manifest.write_text(manifest.read_text().replace("kws.", "other."))
    output = build(folder)
    assert "Configuring" not in output and "verified 1 of 1 tensor" in output
    assert on_m4(folder / "build/firmware.elf") == says(2, "v")
    assert (folder / "build/kws.pack").read_bytes() != pack

    misplace_constants(folder)
    (folder / "build/firmware.elf").unlink()
    for _ in range(2):
        assert "RAM" in build(folder, status=None)


def test_each_configuration_has_its_own_outputs_from_generated_weights(folder, configure):
    (folder / "kws.safetensors").rename(folder / "trained.safetensors")
    lists = f"""{START}{GENERATED}
target_compile_options(kws PRIVATE $<$<CONFIG:Release>:-mbig-endian>)
paramgen_add_pack(kws_pack LIBRARY kws LABEL "a;b $HOME")
{FIRMWARE}firmware(firmware.elf kws)
paramgen_verify(firmware.elf LIBRARY kws)
"""
    configure(lists, "--toolchain=board/cortex-m4.cmake", generator="Ninja Multi-Config")
    for value, little in ((1, b"\0\0\x80\x3f"), (2, b"\0\0\0\x40")):
        train(folder / "trained.safetensors", value)
        build(folder, "--config Debug")
        build(folder, "--config Release --target kws_pack")
        assert on_m4(folder / "build/Debug/firmware.elf") == says(value)
        assert little * 16 in (folder / "build/Debug/kws_pack.pack").read_bytes()
        big = (folder / "build/Release/kws_pack.pack").read_bytes()
        assert little[::-1] * 16 in big and b"a;b $HOME" in big
    assert_only_checked(build(folder, "--config Debug"))


def test_flags_decide_the_abi_wherever_they_come_from(folder, configure):
    """The linker refuses to mix hard and soft float, and the compiler's default is soft."""
    names = ["kws", "options", "program"]
    libraries = "".join(
        f"paramgen_add_library({name} MANIFEST kws.yaml TARGET m4)\nfirmware({name}.elf {name})\n"
        for name in names
    )
    flags = f"""{INTERFACE}
target_link_libraries(kws.elf PRIVATE cpu)
target_compile_options(options PUBLIC "$<$<COMPILE_LANGUAGE:C>:SHELL:{CPU}>")
target_compile_options(program.elf PRIVATE {CPU})
"""
    configure(START + FIRMWARE + libraries + flags, *NO_CPU)
    build(folder)
    assert [on_m4(folder / f"build/{name}.elf") for name in names] == [says(1)] * 3

    other = "firmware(m0.elf program)\ntarget_compile_options(m0.elf PRIVATE -mcpu=cortex-m0)\n"
    assert "program names no CPU" in configure(
        START + FIRMWARE + libraries + flags + other, status=1
    )


def test_every_emitter_gives_the_values_from_another_directory(folder, configure):
    need("clang")
    emitters = ("object", "c", "asm", "llvm")
    (folder / "model").mkdir()
    for name in ("kws.yaml", "kws.safetensors"):
        shutil.move(folder / name, folder / "model")
    libraries = "find_package(paramgen CONFIG REQUIRED)\n"
    programs = START.replace(libraries, "add_compile_options(-Wall -Werror)\n")
    programs += "add_subdirectory(model)\n"
    for emit in emitters:
        libraries += f"paramgen_add_library(kws_{emit} MANIFEST kws.yaml TARGET host EMIT {emit})\n"
        programs += f"add_executable({emit} main.c)\ntarget_link_libraries({emit} kws_{emit})\n"
    (folder / "model/CMakeLists.txt").write_text(libraries)
    configure(programs, "-DCMAKE_C_COMPILER=clang")
    for value in (1, 2):
        train(folder / "model/kws.safetensors", value)
        build(folder)
        assert [run([folder / "build" / emit], folder) for emit in emitters] == [says(value)] * 4
    assert_only_checked(build(folder))


def test_makefiles_write_a_deleted_file_again(folder, configure):
    configure(FIRST, "--toolchain=board/cortex-m4.cmake", generator="Unix Makefiles")
    build(folder)
    for name in ("kws/kws.h", "kws/paramgen.c", "kws_paramgen/inputs.d"):
        (folder / "build/paramgen" / name).unlink()
        assert "paramgen build" in build(folder), name
        assert "paramgen build" not in build(folder), name


def test_a_shared_library_whose_flags_name_a_generated_header(folder, configure):
    lists = f"""{START}
add_custom_target(config COMMAND "${{CMAKE_COMMAND}}" -E touch config.h)
add_library(platform INTERFACE)
add_dependencies(platform config)
target_compile_options(platform INTERFACE "-include${{CMAKE_BINARY_DIR}}/config.h")
paramgen_add_library(kws MANIFEST kws.yaml TARGET host)
target_link_libraries(kws PRIVATE platform)
add_library(model SHARED main.c)
target_link_libraries(model PRIVATE kws)
"""
    configure(lists, "-DCMAKE_C_FLAGS=-fno-pie")
    build(folder, "--target kws_paramgen_probe")
    build(folder)


def test_a_cpu_that_is_named_for_cxx_alone_is_refused(configure):
    lists = FIRST + "set(CMAKE_CXX_FLAGS -mcpu=cortex-m4)\n"
    assert "only CMAKE_CXX_FLAGS has -mcpu=cortex-m4" in configure(lists, *NO_CPU, status=1)
    configure(lists, "-DCMAKE_C_FLAGS=-mcpu=cortex-m4")


def test_a_mistake_gets_a_clear_error(folder, configure):
    for call, message in {
        "paramgen_add_library(kws)": "MANIFEST is missing",
        "paramgen_add_library(kws kws.yaml)": "unknown arguments 'kws.yaml'",
        "paramgen_add_library(kws MANIFEST kws.yaml EMIT obj)": "unknown emitter 'obj'",
        "paramgen_add_library(kws MANIFEST kws.yaml EMIT llvm)": "needs Clang",
        "paramgen_add_pack(pack LIBRARY kws)": "LIBRARY is 'kws'",
    }.items():
        assert message in configure(START + call, "-DCMAKE_C_COMPILER=gcc", status=1)


def assert_only_checked(output):
    assert all(line.endswith("Checking the weights") for line in output.splitlines()), output
