import struct
import wave
import zlib

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

from paramgen import limits
from tests.support.reading import assert_same, error_of, only, read

PIXELS = np.random.default_rng(4).integers(0, 256, (3, 5, 4), np.uint8)
SAMPLES = np.arange(-3, 3, dtype="<i2")
GUID = bytes.fromhex("0100000000001000800000aa00389b71")


def wav(path, code=1, extension=b"", before=b"", size=None):
    format = struct.pack("<HHIIHH", code, 1, 8000, 16000, 2, 16) + extension
    body = b"WAVEfmt " + struct.pack("<I", len(format)) + format + before
    body += b"data" + struct.pack("<I", size or SAMPLES.nbytes) + SAMPLES.tobytes()
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    return path


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4", "f8"])
@pytest.mark.parametrize("shape", [(7,), (7, 3), (0,)])
def test_wav_samples_keep_their_type(tmp_path, dtype, shape):
    samples = np.random.default_rng(5).integers(0, 200, shape).astype(dtype)
    wavfile.write(tmp_path / "w.wav", 16000, samples)
    assert_same(only(tmp_path / "w.wav"), samples)


def test_24_bit_samples_fill_the_high_bits_as_in_scipy(tmp_path):
    with wave.open(str(tmp_path / "w.wav"), "wb") as file:
        file.setparams((2, 3, 48000, 0, "NONE", ""))
        file.writeframes(np.random.default_rng(6).bytes(6 * 150_001))
    assert_same(only(tmp_path / "w.wav"), wavfile.read(tmp_path / "w.wav")[1])


@pytest.mark.parametrize(
    "options",
    [
        {"code": 0xFFFE, "extension": struct.pack("<HHI", 22, 16, 4) + GUID},
        {"before": b"LIST\3\0\0\0abc\0"},
        {"size": 0xFFFFFFFF},
    ],
)
def test_extensible_annotated_and_piped_wavs_are_read(tmp_path, options):
    assert_same(only(wav(tmp_path / "w.wav", **options)), SAMPLES)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"code": 7}, "compressed"), ({"size": 14}, "truncated"), ({"size": 11}, "inside a frame")],
)
def test_compressed_or_cut_wavs_are_refused(tmp_path, options, words):
    assert words in error_of(wav(tmp_path / "w.wav", **options))


@pytest.mark.parametrize(
    ("suffix", "pixels"),
    [
        ("png", PIXELS),
        ("png", PIXELS[..., 0]),
        ("png", PIXELS[..., 0] > 128),
        ("png", PIXELS[..., 0].astype(np.uint16) * 255),
        ("BMP", PIXELS[..., :3]),
        ("pgm", PIXELS[..., 0]),
        ("tiff", PIXELS[..., 0].astype(np.float32) / 7),
    ],
)
def test_an_image_is_height_by_width_by_channels(tmp_path, suffix, pixels):
    Image.fromarray(pixels).save(tmp_path / f"w.{suffix}")
    assert_same(only(tmp_path / f"w.{suffix}"), pixels)


def test_a_palette_is_looked_up_and_frames_add_an_axis(tmp_path):
    frames = np.stack([PIXELS[..., :3], PIXELS[..., 1:]])
    first, second = map(Image.fromarray, frames)
    first.save(tmp_path / "w.gif", save_all=True, append_images=[second])
    assert_same(only(tmp_path / "w.gif"), frames)


def test_16_bit_colour_is_refused_and_not_cut_to_8(tmp_path):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0)]
    chunks += [b"IDAT" + zlib.compress(bytes(7)), b"IEND"]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    (tmp_path / "w.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    (tmp_path / "w.ppm").write_bytes(b"P6 1 1 65535\n" + bytes(6))
    assert "16-bit colour" in read(tmp_path / "w.png")["w"].refusal
    assert "16-bit colour" in read(tmp_path / "w.ppm")["w"].refusal


def test_postscript_is_not_run_and_huge_images_are_not_decoded(tmp_path, monkeypatch):
    (tmp_path / "w.png").write_bytes(b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n")
    assert "none of PNG" in error_of(tmp_path / "w.png")
    Image.fromarray(PIXELS).save(tmp_path / "w.png")
    monkeypatch.setattr(limits, "DECOMPRESSED_BYTES", 40)
    assert "limit of 10 pixels" in error_of(tmp_path / "w.png")
