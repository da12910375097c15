"""One small host program, built by each build system. A new system is a class and a row."""

import re
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from tests.support.tools import need, run

# By name: where the adapter is, and its arguments after the folder and the installation.
SYSTEMS = {
    "scons": (__name__, "SCons"),
    "ninja": (__name__, "CMake", "Ninja"),
    "makefiles": (__name__, "CMake", "Unix Makefiles"),
    "bazel": ("tests.support.bazel", "Bazel"),
}


def open_system(name, folder, installation):
    module, adapter, *arguments = SYSTEMS[name]
    folder.mkdir(parents=True, exist_ok=True)
    return getattr(import_module(module), adapter)(folder, installation, *arguments)


class Description(NamedTuple):
    """What the build files say. The program is `main.c` and a library for each manifest."""

    manifests: Mapping[str, tuple[str, ...]]  # each with the files that it reads
    emit: str = "object"
    flags: tuple[str, ...] = ()  # for the C compiler
    copies: Mapping[str, str] = {}  # files that the build makes, each by copying a source file
    ccache: bool = False  # compile through it, where the system can
    variables: Mapping[str, str] = {}
    cache: Path | None = None  # the folder for the system's own shared cache


class Built(NamedTuple):
    output: str
    generated: bool  # whether paramgen ran; a cache hit is not a run
    compiled: set[str]  # the base names of the sources that the compiler was run on


class System:
    has_cache = False
    has_ccache = True

    def __init__(self, folder, installation):
        self.folder, self.installation = folder, installation
        self.env = {"CCACHE_DIR": str(folder.parent / "ccache")}

    def describe(self, description):
        """Writes the build files, anew or over earlier ones."""
        raise NotImplementedError

    def build(self, status=0):
        """Builds with two jobs, checks the status (None: any failure), and gives a `Built`."""
        raise NotImplementedError

    def run(self):
        """What the program prints."""
        return run([self.folder / "build" / "program"], self.folder)


def _compiled(output):
    return set(re.findall(r"([\w.]+\.(?:c|S|ll))\b(?!\.)", output))


class SCons(System):
    has_cache = True

    def describe(self, description):
        cache = description.cache and str(description.cache)
        (self.folder / "SConstruct").write_text(f"""
import os, paramgen
env = Environment(ENV=os.environ, tools=["gcc", "gnulink", "ar"], CCFLAGS={list(description.flags)})
env["CC"] = "{"ccache " * description.ccache}gcc"
env.Tool(paramgen.scons_tool)
env["PARAMGEN_VARIABLES"] = {dict(description.variables)}
env.CacheDir({cache!r})
objects = env.Object("build/main", "main.c")
for manifest in {list(description.manifests)}:
    objects += env.Params(manifest, PARAMGEN_EMIT={description.emit!r})
env.Program("build/program", objects)
for made, source in {dict(description.copies)}.items():
    env.Command(made, source, Copy("$TARGET", "$SOURCE"))
""")

    def build(self, status=0):
        output = run(
            [self.installation.python, "-m", "SCons", "-Qj2"], self.folder, status, self.env
        )
        commands = "\n".join(re.findall(r"^(?:ccache )?gcc .*", output, re.M))
        return Built(output, bool(re.search("^paramgen ", output, re.M)), _compiled(commands))


class CMake(System):
    def __init__(self, folder, installation, generator):
        super().__init__(folder, installation)
        need("cmake", "ninja", "make")
        self.generator = generator
        self.out = folder.parent / "my build"  # apart, as CMake allows no `#` in a build folder

    def describe(self, description):
        lines = [
            "cmake_minimum_required(VERSION 3.21)",
            "project(program C)",
            "find_package(paramgen CONFIG REQUIRED)",
            f"set(CMAKE_C_COMPILER_LAUNCHER {'ccache' * description.ccache})",
            f"add_compile_options({' '.join(description.flags)})",
            "add_executable(program main.c)",
        ]
        for made, source in description.copies.items():
            lines.append(
                f'add_custom_command(OUTPUT "{made}" DEPENDS "{source}" VERBATIM COMMAND '
                f'"${{CMAKE_COMMAND}}" -E copy "${{CMAKE_SOURCE_DIR}}/{source}" "{made}")'
            )
        variables = " ".join(f"[==[{n}={v}]==]" for n, v in description.variables.items())
        for manifest, reads in description.manifests.items():
            name = Path(manifest).stem
            listed = reads if manifest in description.copies else {*reads} & {*description.copies}
            made = " ".join(f'"{file}"' for file in sorted(listed))
            lines += [
                f"paramgen_add_library({name} MANIFEST {manifest} EMIT {description.emit} "
                f"{'DEPENDS ' * bool(made)}{made} VARIABLES {variables})",
                f"target_link_libraries(program PRIVATE {name})",
            ]
        (self.folder / "CMakeLists.txt").write_text("\n".join([*lines, ""]))
        if not self.out.exists():
            where = f"-Dparamgen_DIR={self.installation.path('cmake')}"
            run(["cmake", "-G", self.generator, "-B", self.out, where], self.folder, env=self.env)

    def build(self, status=0):
        output = run(["cmake", "--build", self.out, "-j2"], self.folder, status, self.env)
        objects = "\n".join(re.findall(r"Building \w+ object (.*)\.o$", output, re.M))
        return Built(output, "paramgen build " in output, _compiled(objects))

    def run(self):
        return run([self.out / "program"], self.folder)
