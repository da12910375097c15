import struct
import wave
import zlib

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

from paramgen.core import limits
from tests.support.reading import assert_same, error_of, only, read, refusal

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
    assert "16-bit colour" in refusal(read(tmp_path / "w.png")["w"])
    assert "16-bit colour" in refusal(read(tmp_path / "w.ppm")["w"])


def test_postscript_is_not_run_and_huge_images_are_not_decoded(tmp_path, monkeypatch):
    (tmp_path / "w.png").write_bytes(b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n")
    assert "none of PNG" in error_of(tmp_path / "w.png")
    Image.fromarray(PIXELS).save(tmp_path / "w.png")
    monkeypatch.setattr(limits, "DECOMPRESSED_BYTES", 40)
    assert "limit of 10 pixels" in error_of(tmp_path / "w.png")


@pytest.mark.parametrize("size", [0x7FFFF000, 0x7FFFFFFF, 0x80000000])
def test_a_size_that_a_recorder_could_not_fill_in_means_the_rest(tmp_path, size):
    assert_same(only(wav(tmp_path / "w.wav", size=size)), SAMPLES)


def test_rf64_takes_its_size_from_ds64(tmp_path):
    sizes = b"ds64" + struct.pack("<IQQQI", 28, 99, SAMPLES.nbytes, 6, 0)
    plain = wav(tmp_path / "w.wav", size=0xFFFFFFFF).read_bytes()
    (tmp_path / "w.wav").write_bytes(
        b"RF64\xff\xff\xff\xffWAVE" + sizes + plain[12:] + b"LIST\0\0\0\0"
    )
    assert_same(only(tmp_path / "w.wav"), SAMPLES)


@pytest.mark.parametrize("maxval", [1, 15, 100, 255, 256, 1023, 4095, 65534, 65535])
def test_a_pgm_gives_its_samples_whatever_its_maxval(tmp_path, maxval):
    samples = np.unique(np.linspace(0, maxval, 999).astype(">u2" if maxval > 255 else "u1"))
    head = f" {len(samples)} 1 {maxval}\n".encode()
    (tmp_path / "a.pgm").write_bytes(b"P5" + head + samples.tobytes())
    (tmp_path / "b.pgm").write_bytes(b"P2" + head + " ".join(map(str, samples)).encode())
    assert (
        only(tmp_path / "a.pgm").tolist() == only(tmp_path / "b.pgm").tolist() == [samples.tolist()]
    )


def tiff(path, content, bits, more=()):
    """One row of grey samples. `more` sets other tags."""
    tags = {256: len(content) * 8 // bits, 257: 1, 258: bits, 262: 1, 273: 8, 279: len(content)}
    entries = [struct.pack("<HHII", t, 3, 1, n) for t, n in sorted((tags | dict(more)).items())]
    directory = struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4)
    path.write_bytes(b"II*\0" + struct.pack("<I", 8 + len(content)) + content + directory)
    return path


@pytest.mark.parametrize(
    ("content", "bits", "tags", "samples"),
    [
        (b"\x80\x7f", 8, {339: 2}, [-128, 127]),
        (b"\xfe\xff", 16, {339: 2}, [-2]),
        (b"\xfe\xff\xff\xff", 32, {}, [2**32 - 2]),
        (b"\x01\xf0", 8, {262: 0}, [1, 240]),
        (b"\x01\xf0", 16, {262: 0}, [0xF001]),
        (b"\x12\xf0", 4, {}, [1, 2, 15, 0]),
        (b"\x12\xf0", 4, {262: 0}, [1, 2, 15, 0]),
    ],
)
def test_a_tiff_gives_its_stored_samples(tmp_path, content, bits, tags, samples):
    assert only(tiff(tmp_path / "w.tif", content, bits, tags)).tolist() == [samples]


def test_a_pbm_gives_its_stored_bits(tmp_path):
    (tmp_path / "a.pbm").write_bytes(b"P4 3 1\n\x80")
    (tmp_path / "b.pbm").write_bytes(b"P1 3 1\n1 0 0")
    assert only(tmp_path / "a.pbm").tolist() == only(tmp_path / "b.pbm").tolist() == [[1, 0, 0]]


def test_a_turned_tiff_and_unlike_pages_are_refused(tmp_path):
    assert "orientation 3" in refusal(read(tiff(tmp_path / "w.tif", b"ab", 8, {274: 3}))["w"])
    first, second = (Image.fromarray(PIXELS[..., 0].astype(kind)) for kind in ("u1", "u2"))
    first.save(tmp_path / "w.tif", save_all=True, append_images=[second])
    assert "several sizes or depths" in refusal(read(tmp_path / "w.tif")["w"])
