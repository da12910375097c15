"""The small project that the pages about build systems share, taken from them."""

import re
import shutil

import numpy as np
from safetensors.numpy import save_file

from tests.support.docs import blocks
from tests.support.platforms import BOARD, PLATFORMS
from tests.support.tools import run


def write_kws(folder):
    """kws.yaml, main.c, board/ and a model, for a program that prints `says(1)`."""
    PLATFORMS["m4"].require()
    shutil.copytree(BOARD, folder / "board")
    (folder / "kws.yaml").write_text(blocks("docs/scons.md", "yaml")[0])
    (folder / "main.c").write_text(blocks("docs/scons.md", "c")[0])
    train(folder / "kws.safetensors", 1)
    return folder


def train(path, value, name="w"):
    save_file({name: np.full((4, 4), value, np.float32)}, path)


def says(value, name="w"):
    return f"{name} starts with {value}\n"


def on_m4(image):
    return re.sub(r"qemu-system-arm: warning.*\n", "", PLATFORMS["m4"].execute(image))


def follow(page, folder, env=None):
    """Runs a page's first shell block, and gives what it printed."""
    return run(["sh", "-ec", blocks(page, "sh")[0]], folder, env=env)


def assert_packs(folder, label):
    """kws.pack has this label and the model's values, and kws.hex has them at 0x21800000."""
    from intelhex import IntelHex

    values, pack = np.ones(16, "<f4").tobytes(), (folder / "kws.pack").read_bytes()
    assert values in pack and label.encode() in pack
    image = IntelHex(str(folder / "kws.hex"))
    assert image.minaddr() == 0x21800000 and values in image.tobinstr()
    block = (folder / "kws.uf2").read_bytes()[:32]
    assert block[:4] == b"UF2\n" and block[12:16] == (0x21800000).to_bytes(4, "little")


def misplace_constants(folder):
    """Changes the linker script so that start-up copies all constants to RAM."""
    script = folder / "board" / "mps2.ld"
    text = script.read_text().replace("*(.rodata .rodata.*)", "")
    script.write_text(text.replace("*(.data .data.*)", "*(.data .data.* .rodata .rodata.*)"))
