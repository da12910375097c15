"""ONNX's protobuf messages, parsed without loading the elements of large tensors."""

from __future__ import annotations

from math import prod
from typing import Any

from paramgen.core import limits, stream
from paramgen.core.dtypes import DTYPES, UINT8, DType
from paramgen.core.errors import Error
from paramgen.core.items import Refused
from paramgen.core.late import Late, np
from paramgen.core.stream import Chunk, Data
from paramgen.core.tensor import Tensor
from paramgen.sources.containers.cursor import Cursor
from paramgen.sources.encodings import bit_patterns
from paramgen.sources.schemas import schema
from paramgen.sources.source import Source, checked_shape

TYPES = (  # by TensorProto.DataType
    *("undefined", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string"),
    *("bool", "float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "uint4", "int4"),
    *("float4_e2m1", "float8_e8m0", "uint2", "int2"),
)
_PLAIN_FIELDS = "raw_data", "float_data", "double_data"
_FIELDS = *_PLAIN_FIELDS, "int32_data", "int64_data", "uint64_data"
_FIELD_OF = {
    **dict.fromkeys(("float32", "complex64"), "float_data"),
    **dict.fromkeys(("float64", "complex128"), "double_data"),
    **dict.fromkeys(("uint32", "uint64"), "uint64_data"),
    "int64": "int64_data",
}
_SMALL = 1024  # a message up to this size is left whole
_MOST_FIELDS = 1_000_000  # of the larger messages
_VARINT, _SIZED, _FIXED = 0, 2, {1: 8, 5: 4}  # wire types


def parse(source: Source, kind: str) -> Any:
    """The file as a message. A large tensor has an `external_data` entry for its elements.

    That entry's key is the field that held them, and its value is their offset and size.
    """
    message = _new(kind)
    with open(source.path, "rb") as file:
        outline = _Outliner(Cursor(file, source.size)).message(message.DESCRIPTOR, source.size, 0)
    return _parsed(source, kind, outline)


def type_name(code: int) -> str:
    return TYPES[code] if 0 <= code < len(TYPES) else f"number {code}"


def tensor(source: Source, name: str, proto: Any) -> Tensor | Refused:
    kind = type_name(proto.data_type)
    if kind not in DTYPES and not kind.startswith("float"):
        return Refused(name, f"of type {kind}, which has no dtype here")
    if proto.HasField("segment"):
        return Refused(name, "one segment of a tensor; export the tensor whole")
    dtype = DTYPES.get(kind) or DTYPES[f"uint{kind.removeprefix('float')[0]}"]
    shape = checked_shape(proto.dims)
    data = _elements(source, name, proto, dtype, kind, dtype.nbytes(prod(shape)))
    if kind not in DTYPES:
        return bit_patterns(name, kind, dtype.bits, shape, data)
    return Tensor(name, dtype, shape, data)


def _elements(source: Source, name: str, proto: Any, dtype: DType, kind: str, nbytes: int) -> Data:
    def check(size: int) -> None:
        if size != nbytes:
            raise Error(
                f"{name!r} in {source.name} holds {size:,} bytes, but its shape needs {nbytes:,}; "
                "the file is damaged, so export it again"
            )

    entries = {entry.key: entry.value for entry in proto.external_data}
    if proto.data_location == proto.EXTERNAL:
        check(int(entries.get("length") or nbytes))
        return source.side(entries.get("location", "")).span(
            int(entries.get("offset") or 0), nbytes
        )
    has_raw = "raw_data" in entries or proto.HasField("raw_data")
    field = "raw_data" if has_raw else _FIELD_OF.get(kind, "int32_data")
    if field in entries:
        offset, size = map(int, entries[field].split())
        stored = source.span(offset, size)
    else:
        content = _packed(proto, field)
        stored, size = stream.held(content), len(content)
    if field in _PLAIN_FIELDS:
        check(size)
        return stored
    unit = dtype if dtype.bits > 8 else UINT8  # a varint holds an element, or a byte of them
    if size * unit.word < nbytes:
        check(size * unit.word)

    def decode() -> Chunk:
        number = proto.DESCRIPTOR.fields_by_name[field].number
        whole = _parsed(source, "TensorProto", _sized(number, b"".join(stored())))
        values = getattr(whole, field)
        check(len(values) * unit.word)
        wide = np.array(values, field.removesuffix("_data"))
        return wide.astype(f"<u{unit.word}").view(np.uint8).data

    return stream.computed(decode)


def _packed(proto: Any, field: str) -> bytes:
    """The bytes of a field as the file had them: a Python float would alter a signalling NaN."""
    if field == "raw_data":
        return bytes(proto.raw_data)
    alone = _new("TensorProto")
    alone.CopyFrom(proto)
    alone.DiscardUnknownFields()
    for other, _ in alone.ListFields():
        if other.name != field:
            alone.ClearField(other.name)
    encoded: bytes = alone.SerializeToString()
    return encoded[next((at + 1 for at in range(1, len(encoded)) if encoded[at] < 0x80), 0) :]


def _new(kind: str, **fields: Any) -> Any:
    return getattr(schema("onnx", "onnx_ml_pb2"), kind)(**fields)


def _parsed(source: Source, kind: str, content: bytes) -> Any:
    message = _new(kind)
    try:
        message.ParseFromString(content)
    except Late("google.protobuf.message", "onnx").DecodeError:
        raise Error(f"{source.name} is not an ONNX {kind}, or is damaged") from None
    return message


class _Outliner:
    """Copies protobuf's wire format, with a note of their place instead of tensors' elements."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._fields = 0

    def message(self, descriptor: Any, end: int, depth: int) -> bytes:
        cursor, pieces, scalars = self._cursor, [], 0
        if depth > limits.NESTING:
            raise Error(f"its messages are nested more than {limits.NESTING} deep")
        while cursor.at < end and scalars <= limits.NESTING:  # more: a list of numbers, no tensor
            self._fields += 1
            if self._fields > _MOST_FIELDS:
                raise Error(f"its graph has over {_MOST_FIELDS:,} parts, or it is damaged")
            tag = self._varint()
            number, wire = tag >> 3, tag & 7
            if wire == _SIZED:
                pieces.append(self._field(descriptor, number, self._varint(), depth))
            elif wire == _VARINT or wire in _FIXED:
                value = cursor.read(_FIXED[wire]) if wire else _varint(self._varint())
                pieces.append(_varint(tag) + value)
                scalars += 1
            else:
                raise Error("it is not an ONNX file, or is damaged; export it again")
        return b"".join([*pieces, cursor.read(end - cursor.at)])

    def _field(self, parent: Any, number: int, size: int, depth: int) -> bytes:
        field = parent.fields_by_number.get(number) if size > _SMALL and number < 1 << 29 else None
        if field and field.message_type:
            end = self._cursor.at + size
            return _sized(number, self.message(field.message_type, end, depth + 1))
        if field and field.name in _FIELDS:
            note = {"key": field.name, "value": f"{self._cursor.skip(size)} {size}"}
            return bytes(_new("TensorProto", external_data=[note]).SerializeToString())
        return _sized(number, self._cursor.read(size))

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self._cursor.read(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise Error("it is not an ONNX file, or is damaged; export it again")


def _sized(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | _SIZED) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
