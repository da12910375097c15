"""OpenVINO IR: each Const layer of the .xml is a range of the .bin beside it."""

from __future__ import annotations

from math import prod
from xml.etree import ElementTree

from paramgen.core import limits
from paramgen.core.dtypes import DTYPES
from paramgen.core.errors import Error
from paramgen.core.items import Item, Refused
from paramgen.core.tensor import Tensor
from paramgen.sources.encodings import bit_patterns
from paramgen.sources.source import Source, checked_shape

_TYPES = {
    **{f"i{bits}": f"int{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "boolean": "bool",
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
}
_PATTERN_BITS = {"nf4": 4, "f4e2m1": 4, "f8e8m0": 8}
_FIRST_VERSION = 10  # earlier ones keep weights in each layer's <blobs>


def read(source: Source) -> list[Item]:
    if source.size > limits.HEADER_BYTES:
        raise Error(f"it is over the limit of {limits.HEADER_BYTES >> 20} MiB for a header")
    try:
        net = ElementTree.parse(source.path).getroot()
    except (ElementTree.ParseError, LookupError) as error:
        raise Error(f"it is not valid XML ({error}); export the model again") from None
    if net.tag != "net":
        raise Error(f"its root is <{net.tag}>, not <net>, so it is not an OpenVINO model")
    if int(net.get("version", "0")) < _FIRST_VERSION:
        raise Error(f"its IR version is before {_FIRST_VERSION}; convert the model again with ovc")
    layers = [layer for layer in net.iter("layer") if layer.get("type") == "Const"]
    weights = source.side(f"{source.stem}.bin") if layers else source
    return [_tensor(weights, layer) for layer in layers]


def _tensor(weights: Source, layer: ElementTree.Element) -> Tensor | Refused:
    name, stated = layer.get("name", ""), layer.find("data")
    if stated is None or not {"element_type", "shape", "offset", "size"} <= stated.attrib.keys():
        raise Error(f"the layer {name!r} lacks a type, shape, offset or size; it is damaged")
    kind, size = stated.attrib["element_type"], int(stated.attrib["size"])
    if kind not in _TYPES and kind not in _PATTERN_BITS:
        return Refused(name, f"of type {kind}, which has no dtype here")
    shape = checked_shape(map(int, stated.attrib["shape"].replace(",", " ").split()))
    bits = _PATTERN_BITS.get(kind) or DTYPES[_TYPES[kind]].bits
    if size != (prod(shape) * bits + 7) // 8:
        raise Error(f"the {size:,} bytes of {name!r} do not fit its shape; the file is damaged")
    data = weights.span(int(stated.attrib["offset"]), size)
    if kind in _PATTERN_BITS:
        return bit_patterns(name, kind, bits, shape, data)
    return Tensor(name, DTYPES[_TYPES[kind]], shape, data)
