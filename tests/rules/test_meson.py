"""The manual's `custom_target`, for a Cortex-M4."""

import os

from tests.rules.recipes import follow, recipe
from tests.support.kws import on_m4, says, train, write_kws
from tests.support.tools import need, run


def test_the_custom_target_sees_even_older_weights_and_spares_the_users_code(tmp_path):
    need("meson", "ninja")
    folder = write_kws(tmp_path / "my proj")
    (folder / "meson.build").write_text(recipe("Meson", "meson"))
    (folder / "m4.ini").write_text(recipe("Meson", "ini"))
    assert follow("Meson", folder).endswith(says(1))
    train(folder / "kws.safetensors", 2)
    os.utime(folder / "kws.safetensors", (1, 1))
    assert "main.c" not in run("ninja -C build", folder)
    assert on_m4(folder / "build" / "firmware.elf") == says(2)
