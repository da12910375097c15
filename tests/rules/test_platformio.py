"""The manual's script under `pio run`, with a local platform so that nothing is downloaded."""

import json

import pytest

from tests.rules.recipes import follow, recipe
from tests.support.kws import on_m4, says, train, write_kws

TITLE = "PlatformIO"
BUILDER = """
from SCons.Script import Default, DefaultEnvironment

env = DefaultEnvironment()
cpu = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
env.Replace(CC="arm-none-eabi-gcc", CXX="arm-none-eabi-g++", AR="arm-none-eabi-ar")
env.Replace(RANLIB="arm-none-eabi-ranlib", PROGNAME="firmware", PROGSUFFIX=".elf")
env.Append(CCFLAGS=cpu, LINKFLAGS=[*cpu, "--specs=rdimon.specs", "-nostartfiles"])
env.Append(LINKFLAGS=["-Tboard/mps2.ld", "-Wl,--fatal-warnings"])
Default(env.BuildProgram())
"""


def add_package(folder, kind, name, version, files):
    """As PlatformIO's package manager leaves one."""
    about = {"name": name, "version": version}
    record = {**about, "type": kind, "spec": {"owner": "platformio", "name": name}}
    manifest = "package.json" if kind == "tool" else "platform.json"
    about |= {"title": name, "description": name}
    for file, text in {**files, manifest: json.dumps(about), ".piopm": json.dumps(record)}.items():
        (folder / name / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / name / file).write_text(text)


def test_a_pre_script_builds_with_the_platforms_toolchain(installed, tmp_path):
    dependencies = pytest.importorskip("platformio.dependencies")
    core, folder = tmp_path / "core", write_kws(tmp_path / "my proj")
    version = dependencies.get_core_dependencies()["tool-scons"].lstrip("~")
    scons = {"scons.py": "import SCons.Script\nSCons.Script.main()\n"}
    add_package(core / "packages", "tool", "tool-scons", version, scons)
    add_package(core / "platforms", "platform", "mps2", "1.0.0", {"builder/main.py": BUILDER})
    env = {
        **installed.env,
        "PLATFORMIO_CORE_DIR": str(core),
        "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "No",
        "PLATFORMIO_DISABLE_UPGRADE_CHECK": "true",
    }

    (folder / "src").mkdir()
    (folder / "board/startup.c").rename(folder / "src/startup.c")
    main = (folder / "main.c").read_text()
    (folder / "lib/app").mkdir(parents=True)
    (folder / "lib/app/app.c").write_text(main.replace("main(", "app("))
    (folder / "lib/app/app.h").write_text("int app(void);\n")
    (folder / "src/main.c").write_text(
        '#include "app.h"\n#include "kws.h"\nint main(void) { return app(); }\n'
    )
    (folder / "platformio.ini").write_text(f"[env:m4]\nplatform = mps2\n{recipe(TITLE, 'ini')}")
    (folder / "weights.py").write_text(recipe(TITLE, "python"))
    firmware = folder / ".pio/build/m4/firmware.elf"

    follow(TITLE, folder, env)
    assert on_m4(firmware) == says(1)
    assert "paramgen build" not in follow(TITLE, folder, env)
    train(folder / "kws.safetensors", 2)
    assert follow(TITLE, folder, env).count("Compiling") == 1
    assert on_m4(firmware) == says(2)
