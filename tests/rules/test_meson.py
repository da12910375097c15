"""The manual's `custom_target`, for a Cortex-M4."""

from tests.rules.recipes import follow, recipe
from tests.support.kws import on_m4, says, train, write_kws
from tests.support.tools import need, run


def test_the_custom_target_rebuilds_what_it_must_and_no_more(tmp_path):
    need("meson", "ninja")
    folder = write_kws(tmp_path / "my proj")
    (folder / "meson.build").write_text(recipe("Meson", "meson"))
    (folder / "m4.ini").write_text(recipe("Meson", "ini"))
    assert follow("Meson", folder).endswith(says(1))
    assert "no work to do" in run("ninja -C build", folder)
    train(folder / "kws.safetensors", 2)
    assert "main.c" not in run("ninja -C build", folder)
    assert on_m4(folder / "build" / "firmware.elf") == says(2)
    assert "no work to do" in run("ninja -C build", folder)
