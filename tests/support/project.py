"""A folder with a manifest, and the steps from it to a running program."""

import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import paramgen
from tests.support.platforms import PLATFORMS, STRICT
from tests.support.tools import need, run

HERE = Path(__file__).parent


class Dumped(NamedTuple):
    """One tensor as a running program saw it."""

    dtype: str
    shape: tuple
    crc32: int  # of the bytes that it read, computed by the program itself
    data: bytes  # the first 4 KiB
    floats: np.ndarray | None  # the first 512


class Project:
    """The manifest is `m.yaml`, so C names start with `m_`. Outputs go to `out/`."""

    def __init__(self, folder):
        self.folder = folder
        self.manifest = folder / "m.yaml"
        self.out = folder / "out"

    def write(self, manifest, **arrays):
        """The manifest's text, and NAME.npy for each array."""
        self.manifest.write_bytes(manifest.encode())
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)
        return self

    def load(self, target=None):
        return paramgen.load(self.manifest, target)

    def build(self, platform="gcc", emit="object", target=None):
        cc = PLATFORMS[platform].require().words
        paramgen.build(self.manifest, self.out, target, emit=emit, cc=cc)
        return self

    def error(self, platform="gcc", emit="object", target=None):
        """The message of a build that must fail and leave nothing."""
        with pytest.raises(paramgen.Error) as caught:
            self.build(platform, emit, target)
        assert not list(self.out.glob("*"))
        return str(caught.value).replace(f"{self.folder}/", "")

    def compile(self, platform="gcc", emit="object", target=None, flags=""):
        """Builds, and gives the objects: data, table and runtime."""
        self.build(platform, emit, target)
        row = PLATFORMS[platform]
        run(f"{row.cc} {STRICT} {flags} -c m.c paramgen.c", self.out)
        if emit == "c":
            run(f"{row.cc} {STRICT} {flags} -c m_data.c", self.out)
        elif emit == "asm":
            run(f"{row.cc} -Werror -Wa,-Iout -c out/m_data.S -o out/m_data.o", self.folder)
        elif emit == "llvm":
            need("clang")
            run(f"{row.llvm or row.cc} -w -c m_data.ll", self.out)
        return ["out/m_data.o", "out/m.o", "out/paramgen.o"]

    def link(self, main, platform="gcc", emit="object", target=None, flags="", link=""):
        """Links C source with the manifest's objects. `#include "console.h"` gives printf."""
        objects = self.compile(platform, emit, target, flags)
        row = PLATFORMS[platform]
        (self.folder / "main.c").write_text(main)
        fatal = "" if row.format == "macho" else "-Wl,--fatal-warnings"
        if emit == "llvm" and row.cc.startswith("arm"):
            fatal += " -Wl,-z,noexecstack"  # Clang marks its objects, and newlib does not
        image = self.folder / "image.exe"
        run(
            f"{row.cc} {flags} -Wall -Wextra -Werror -Iout -I{shlex.quote(str(HERE))} "
            f"{objects[0]} main.c {' '.join(objects[1:])} {row.link} {fatal} {link} "
            f"-o {image.name}",
            self.folder,
        )
        return image

    def run(self, main, platform="gcc", **options):
        return PLATFORMS[platform].execute(self.link(main, platform, **options))

    def dump(self, platform="gcc", **options):
        """Every tensor by name, as a program on the platform finds, checks and reads it."""
        return parse_dump(self.run((HERE / "dump.c").read_text(), platform, **options))


def parse_dump(output):
    assert output.rstrip().endswith("done"), output[-2000:]
    tensors = {}
    for block in output.split("tensor ")[1:]:
        lines = block.splitlines()
        dtype, crc, *shape = lines[0].split()
        name, data, floats = (
            bytes.fromhex("".join(line[2:] for line in lines if line.startswith(f"{tag} ")))
            for tag in "nbf"
        )
        values = None if "unsupported" in lines else np.frombuffer(floats, ">f4").astype("f4")
        tensors[name.decode()] = Dumped(dtype, tuple(map(int, shape)), int(crc, 16), data, values)
    return tensors
