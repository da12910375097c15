"""WAV audio: a row per frame and a column per channel, or one axis for one channel."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from paramgen.core import limits
from paramgen.core.dtypes import DTYPES
from paramgen.core.errors import Error
from paramgen.core.items import Hinted, Hints, Item
from paramgen.core.stream import CHUNK, Data
from paramgen.core.tensor import Tensor
from paramgen.sources.source import Source

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
# Every standard format's GUID ends with this, after its code.
_GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")
_DTYPES = {  # by code and bytes per sample
    (_PCM, 1): "uint8",
    (_PCM, 2): "int16",
    (_PCM, 3): "int32",
    (_PCM, 4): "int32",
    (_PCM, 8): "int64",
    (_FLOAT, 4): "float32",
    (_FLOAT, 8): "float64",
}
_AGAIN = "it is truncated or damaged, so export it again"


def read(source: Source) -> list[Item]:
    format, start, nbytes = _chunks(source)
    code, channels, _, _, frame, bits = struct.unpack_from("<HHIIHH", format)
    if code == _EXTENSIBLE and format[26:40] == _GUID_TAIL:
        code = int.from_bytes(format[24:26], "little")
    if code not in (_PCM, _FLOAT):
        raise Error(f"its samples are compressed (format {code:#x}); export it as PCM or float")
    width = frame // max(channels, 1)
    if (code, width) not in _DTYPES or width * channels != frame or not 0 < bits <= 8 * width:
        raise Error(f"{channels} channels of {bits} bits make no {frame}-byte frame; {_AGAIN}")
    if nbytes % frame:
        raise Error(f"its {nbytes:,} bytes of samples end inside a frame; {_AGAIN}")
    data = _widened(source, start, nbytes) if width == 3 else source.span(start, nbytes)
    shape = (nbytes // frame,) if channels == 1 else (nbytes // frame, channels)
    tensor = Tensor("", DTYPES[_DTYPES[code, width]], shape, data)
    return [Hinted(tensor, Hints(full_scale=tensor.dtype.kind == "int"))]


def _chunks(source: Source) -> tuple[bytes, int, int]:
    """The `fmt ` chunk, and where the samples are."""
    with open(source.path, "rb") as file:
        lead = file.read(12)
        if lead[:4] not in (b"RIFF", b"RF64", b"BW64") or lead[8:] != b"WAVE":
            raise Error(
                f"it does not start like a RIFF WAV file, but with {lead!r}; export it as one"
            )
        format, long_size = b"", None
        whole = int.from_bytes(lead[4:8], "little")
        for _ in range(limits.TENSORS):
            if len(head := file.read(8)) < 8:
                break
            kind, size = struct.unpack("<4sI", head)
            start = file.tell()
            if kind == b"data" and len(format) >= 16:
                if long_size is not None and size == 0xFFFFFFFF:
                    size = long_size
                if _is_placeholder(size, source.size - start) or (size == 0 and whole <= start):
                    size = source.size - start
                    # Data of an odd size is followed by a byte of padding. Drop it if it would
                    # start a new frame.
                    frame = max(int.from_bytes(format[12:14], "little"), 1)
                    size -= size % 2 == 0 and size % frame == 1
                source.span(start, size)
                return format, start, size
            if kind == b"ds64":  # RF64's sizes, of 64 bits
                whole, long_size = struct.unpack("<QQ", file.read(16))
            if kind == b"fmt ":
                format = file.read(min(size, 40))
            file.seek(start + size + size % 2)
    raise Error(f"it has no `fmt ` chunk followed by a `data` chunk; {_AGAIN}")


def _is_placeholder(size: int, available: int) -> bool:
    """Whether a size is only a placeholder.

    A program that writes to a pipe cannot go back to fill it in, so it claims about the largest.
    """
    is_near_limit = any(0 <= 2**bits - size <= 1 << 17 for bits in (31, 32, 63, 64))
    return is_near_limit and size > available


def _widened(source: Source, start: int, nbytes: int) -> Data:
    """24-bit samples in the high bits of 32, so that full scale stays full scale."""

    def chunks() -> Iterator[memoryview]:
        step = CHUNK // 4 * 3
        for done in range(0, nbytes, step):
            narrow = b"".join(source.span(start + done, min(step, nbytes - done))())
            wide = bytearray(len(narrow) // 3 * 4)
            for byte in range(3):
                wide[byte + 1 :: 4] = narrow[byte::3]
            yield memoryview(wide)

    return chunks
