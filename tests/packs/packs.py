"""The kept packs, and ways to make and to spoil others."""

import re
import struct
import zlib
from pathlib import Path

import numpy as np

import paramgen
from paramgen.core import installed
from tests.support.platforms import PLATFORMS
from tests.support.samples import add_converted, awkward

HERE = Path(__file__).parent
FIXTURE = HERE / "fixture"
SMALL = (FIXTURE / "v1-little.pack").read_bytes()
FIELDS = "magic mark version schema size alignment index_crc data_crc words rows count seed"
FIELDS = [*FIELDS.split(), "buckets", "slots"]
INDEX = 124
STATUSES = re.findall(
    r"PARAMGEN_(\w+)",
    re.search(
        r"paramgen_status;\n(.*?)\n}", Path(installed.RUNTIME, "paramgen.h").read_text(), re.S
    )[1],
)

# Values at which reading as floats takes each of its turns, and scales that vary along two axes.
EDGES = """  - {name: e4m3, file: e4m3.raw, dtype: float8_e4m3fn}
  - {name: wide, values: [[1, 2], [3, 4]], dtype: int64, quantize: {scale: 0.5, zero_point: -3}}
  - {name: tiled, file: w.npy, dtype: int8, quantize: {scheme: symmetric, axis: 0},
     layout: oihw -> Ohwi2o}
packs: fallback
"""


def write_rich(project):
    """A manifest with every dtype and every kind of part. Gives `awkward`'s arrays."""
    tensors = awkward(project)
    add_converted(project)
    (project.folder / "e4m3.raw").write_bytes(bytes([0x7F, 0x7E, 0xFF, 1]))
    project.write(project.manifest.read_text("utf-8") + EDGES)
    return tensors


def pack_of(project, platform="gcc", label=""):
    path = project.folder / "m.pack"
    paramgen.pack(project.manifest, path, label=label, cc=PLATFORMS[platform].require().words)
    return path.read_bytes()


def field(pack, name):
    return struct.unpack_from("<I", pack, 4 * FIELDS.index(name))[0]


def index_of(pack):
    return np.frombuffer(pack, "<u4", field(pack, "words"), INDEX).tolist()


def put(pack, offset, content):
    return pack[:offset] + content + pack[offset + len(content) :]


def with_fields(pack, **values):
    for name, value in values.items():
        pack = put(pack, 4 * FIELDS.index(name), struct.pack("<I", value))
    return pack


def with_words(pack, words):
    """`words` maps places in the index to their new values."""
    for place, value in words.items():
        pack = put(pack, INDEX + 4 * (place % field(pack, "words")), struct.pack("<I", value))
    return pack


def mended(pack):
    """With right checksums, as someone who meant harm would make them."""
    end = INDEX + 4 * field(pack, "words")
    pack = with_fields(
        pack, index_crc=zlib.crc32(pack[INDEX:end]), data_crc=zlib.crc32(pack[end:-4])
    )
    crc = struct.pack("<I", zlib.crc32(pack[: INDEX - 4]))
    return put(pack, INDEX - 4, crc)[:-4] + crc


def bit_flips(pack):
    """The pack with each bit of its header's numbers and of its index flipped in turn."""
    for at in [*range(4 * len(FIELDS)), *range(INDEX, INDEX + 4 * field(pack, "words"))]:
        for bit in range(8):
            yield put(pack, at, bytes([pack[at] ^ 1 << bit]))
