"""`pixels` and `compress`."""

import gzip

import numpy as np
import pytest
from PIL import Image

RGB = np.random.default_rng(0).integers(0, 256, (11, 13, 3), "u1")


def pixels(project, how, image=None, file="i.png", **saving):
    if image:
        image.save(project.folder / file, **saving)
    return project.write(f"tensors: [{{file: {file}, pixels: {how}}}]").load()["i"].array()


def test_each_format_has_the_bytes_of_its_definition(project):
    image = Image.fromarray(RGB)
    red, green, blue = RGB.astype(int).transpose(2, 0, 1)
    rgb565 = red // 8 * 2048 + green // 4 * 32 + blue // 8
    assert np.array_equal(pixels(project, "rgb565", image), rgb565)
    assert np.array_equal(pixels(project, "rgb565_swapped"), rgb565 % 256 * 256 + rgb565 // 256)
    assert np.array_equal(pixels(project, "rgb888"), RGB)
    assert np.array_equal(
        pixels(project, "argb8888"), 0xFF000000 + red * 65536 + green * 256 + blue
    )
    assert np.array_equal(pixels(project, "gray8"), image.convert("L"))
    lit = image.convert("L").convert("1", dither=Image.Dither.NONE)
    assert pixels(project, "mono").tobytes() == lit.tobytes()
    pages = pixels(project, "mono_pages")
    assert pages.shape == (2, 13)
    assert np.array_equal([pages[y // 8] >> y % 8 & 1 for y in range(11)], lit)
    header = (project.build().out / "m.h").read_text()
    assert "M_I_WIDTH 13\n" in header and "M_I_HEIGHT 11\n" in header
    np.save(project.folder / "i.npy", RGB)
    assert np.array_equal(pixels(project, "rgb565", file="i.npy"), rgb565)


@pytest.mark.parametrize(
    ("mode", "file"),
    [("1", "i.pbm"), ("1", "i.png"), ("P", "i.gif"), ("LA", "i.png"), ("RGB", "i.bmp")],
)
def test_white_is_white_however_it_is_saved(project, mode, file):
    image = Image.fromarray(np.uint8([[0, 255, 255]])).convert(mode)
    assert pixels(project, "rgb565", image, file).tolist() == [[0, 0xFFFF, 0xFFFF]]


def test_deep_grey_turned_photos_and_frames(project):
    deep = Image.fromarray(np.uint16([[0x1234, 0xFFFF]]))
    assert pixels(project, "gray8", deep).tolist() == [[0x12, 0xFF]]
    exif = Image.Exif()
    exif[274] = 6
    assert np.array_equal(
        pixels(project, "rgb888", Image.fromarray(RGB), exif=exif), np.rot90(RGB, -1)
    )
    first, second = (Image.new("L", (3, 2), grey) for grey in (0, 255))
    frames = pixels(project, "mono", first, "i.gif", save_all=True, append_images=[second])
    assert frames.tolist() == [[[0], [0]], [[0xE0], [0xE0]]]


def test_alpha_is_kept_or_laid_over_the_background(project):
    image = Image.fromarray(np.uint8([[[200, 100, 0, 128], [9, 9, 9, 0]]]))
    assert pixels(project, "argb8888", image).tolist() == [[0x80C86400, 0x00090909]]
    assert pixels(project, "rgb888").tolist() == [[[100, 50, 0], [0, 0, 0]]]
    over = Image.alpha_composite(Image.new("RGBA", (2, 1), "#0080ff"), image).convert("RGB")
    assert np.array_equal(pixels(project, "{format: rgb888, background: 0x0080ff}"), over)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("file: i.png, pixels: mono", "nothing would show over black"),
        ("file: i.png, pixels: {format: mono, background: white}, flip: 1", "edit the image"),
        ("values: [1], dtype: uint8, pixels: mono", "`pixels` takes an image file"),
    ],
)
def test_a_picture_that_would_be_wrong_is_refused(project, keys, message):
    Image.fromarray(np.uint8([[[0, 0, 0, 255], [0, 0, 0, 0]]])).save(project.folder / "i.png")
    assert message in project.write(f"tensors: [{{name: i, {keys}}}]").error()


@pytest.mark.parametrize("content", [b"", b"<p>hello</p>" * 200_000], ids=["empty", "long"])
def test_gzip_holds_the_file_and_nothing_of_the_machine(project, content):
    (project.folder / "p.html").write_bytes(content)
    project.write(
        "tensors: [{file: p.html, format: raw}]\noverrides: {select: '*', compress: gzip}"
    )
    stored = project.load()["p"].tobytes()
    assert gzip.decompress(stored) == content and len(stored) < 9000
    assert stored[:10] == bytes.fromhex("1f8b08000000000002ff")
    main = '#include "console.h"\n#include "m.h"\nint main(void) { printf("%d", (int)m_p_len); }'
    assert project.run(main) == str(len(stored))
