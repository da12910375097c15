"""What is flashed, or read back from a chip: bytes at addresses, from a file in any format."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from paramgen.core import limits
from paramgen.core.errors import Error, Location
from paramgen.core.late import np
from paramgen.core.stream import CHUNK, read_chunks
from paramgen.image import hex_lines, intel_hex, srec, uf2
from paramgen.image.hex_lines import Fragments

# This limits a binary image. The other formats have the limit of a text table.
MOST_BYTES = 1 << 32
MOST_RUNS = 1_000_000


class _Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    read: Callable[[IO[bytes], str], Iterator[Fragments]]


_HEX = _Format("Intel HEX", intel_hex.SUFFIXES, intel_hex.read_hex)
_SREC = _Format("S-records", tuple(srec.SUFFIXES), srec.read_srec)
_UF2 = _Format("UF2", uf2.SUFFIXES, uf2.read_uf2)


class _Run(NamedTuple):
    """Bytes at consecutive addresses."""

    address: int
    size: int
    offset: int  # This is where it starts in the file that holds the runs end to end.


class FlashImage:
    """A flash image. Its bytes stay in a file, in the order of their addresses and with no gaps.

    A binary file does not say where it lies, so its offsets stand in for addresses.
    """

    def __init__(self, path: str, file: IO[bytes], runs: list[_Run], has_addresses: bool) -> None:
        self.at = Location(path)
        self.has_addresses = has_addresses
        self.nbytes = sum(run.size for run in runs)
        self._file, self._runs = file, runs
        self._addresses = [run.address for run in runs]
        self._offsets = [run.offset for run in runs]

    def _run_at(self, address: int) -> _Run:
        """The last run that starts at or below an address, or else an empty one."""
        number = bisect_right(self._addresses, address)
        return self._runs[number - 1] if number else _Run(address, 0, 0)

    def held_from(self, address: int) -> int:
        """How many bytes there are from an address to the next gap."""
        run = self._run_at(address)
        return max(run.address + run.size - address, 0)

    def read(self, address: int, nbytes: int) -> bytes:
        """The bytes at an address. There are fewer if a gap or the end comes first."""
        if not (nbytes := min(nbytes, self.held_from(address))):
            return b""
        run = self._run_at(address)
        return self.read_joined(run.offset + address - run.address, nbytes)

    def read_joined(self, offset: int, nbytes: int) -> bytes:
        """The bytes at an offset into all the runs together."""
        self._file.seek(offset)
        return self._file.read(nbytes)

    def address_of(self, offset: int) -> int:
        run = self._runs[bisect_right(self._offsets, offset) - 1]
        return run.address + offset - run.offset

    def place(self, address: int) -> str:
        return f"{'address' if self.has_addresses else 'offset'} {address:#x}"


def has_addresses(path: str) -> bool:
    """Whether a file's contents are Intel HEX, S-records or UF2."""
    with open(path, "rb") as file:
        return _format_of(file) is not None


def _format_of(file: IO[bytes]) -> _Format | None:
    start = file.read(1 << 16)
    file.seek(0)
    if start.startswith(uf2.MAGIC):
        return _UF2
    # A dump may start with blank flash, which `bare` would pass over.
    text = b"" if re.match(rb"[\0\xff]{2}", start) else hex_lines.bare(start)
    starts = (_HEX, intel_hex.START), (_SREC, srec.START)
    return next((format for format, pattern in starts if re.match(pattern, text)), None)


@contextmanager
def open_image(path: str) -> Iterator[FlashImage]:
    """Open an image by what its contents show: Intel HEX, S-records, UF2, or else plain binary."""
    at, size = Location(path), os.path.getsize(path)
    with open(path, "rb") as file:
        format = _format_of(file)
        if size > (limit := limits.TEXT_BYTES if format else MOST_BYTES):
            raise Error(
                f"it has {size:,} bytes, and the limit for {format.name if format else 'an image'} "
                f"is {limit >> 30} GiB; give the part that holds the tensors, as a .bin",
                at,
            )
        if format is None:
            for named in _HEX, _SREC, _UF2:
                if path.lower().endswith(named.suffixes):
                    raise Error(
                        f"its suffix says {named.name}, but it does not start so; write it again "
                        "or, if it is binary, name it .bin",
                        at,
                    )
            yield FlashImage(path, file, [_Run(0, size, 0)], has_addresses=False)
            return
        with TemporaryFile() as decoded, TemporaryFile() as ordered:
            runs = _decode(format.read(file, path), decoded, at)
            if all(a.address + a.size < b.address for a, b in pairwise(runs)):
                yield FlashImage(path, decoded, runs, has_addresses=True)
            else:
                runs = _order(runs, decoded, ordered, at)
                yield FlashImage(path, ordered, runs, has_addresses=True)


def _decode(batches: Iterable[Fragments], out: IO[bytes], at: Location) -> list[_Run]:
    """Writes the data in the file's own order, and joins the fragments that follow each other."""
    addresses: list[int] = []
    offsets: list[int] = []
    end = -1
    for fragments in batches:
        starts, sizes = (
            fragments.addresses[fragments.sizes > 0],
            fragments.sizes[fragments.sizes > 0],
        )
        ends = np.append(end, starts + sizes)
        is_first = starts != ends[:-1]
        addresses += starts[is_first].tolist()
        offsets += (out.tell() + sizes.cumsum() - sizes)[is_first].tolist()
        if len(addresses) > MOST_RUNS:
            raise Error(
                f"its addresses jump more than {MOST_RUNS:,} times, which is the limit; fill the "
                "gaps, or give a .bin",
                at,
            )
        end = int(ends[-1])
        out.write(fragments.data)
    bounds = zip(addresses, offsets, [*offsets[1:], out.tell()], strict=False)
    return [_Run(address, stop - offset, offset) for address, offset, stop in bounds]


def _order(runs: list[_Run], decoded: IO[bytes], out: IO[bytes], at: Location) -> list[_Run]:
    """Writes the runs again by address. They may overlap only where they agree."""
    joined: list[_Run] = []
    for run in sorted(runs):
        if not joined or run.address > joined[-1].address + joined[-1].size:
            joined.append(_Run(run.address, 0, out.tell()))
        address, size, offset = joined[-1]
        decoded.seek(run.offset)
        out.seek(offset + run.address - address)
        for number, chunk in enumerate(read_chunks(decoded, run.size, at.file)):
            earlier = out.read(len(chunk))
            if not chunk.startswith(earlier):
                raise Error(
                    f"it gives two different contents for the flash from "
                    f"{run.address + number * CHUNK:#x} on; give one firmware for one chip",
                    at,
                )
            out.write(chunk[len(earlier) :])
        joined[-1] = _Run(address, max(size, run.address + run.size - address), offset)
        out.seek(0, os.SEEK_END)
    return joined
