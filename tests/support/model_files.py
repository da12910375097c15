"""Writes model files: with the format's library where it is light, else from its layout."""

from __future__ import annotations

import io
import pickle
import struct
import zipfile
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from paramgen import sources
from paramgen.core.inputs import Inputs, beside
from paramgen.core.items import Refused, tensor_of
from paramgen.core.tensor import Tensor
from paramgen.sources.source import Source

Arrays = Mapping[str, Any]


def source(path: Path) -> Source:
    return Source.find(path.name, Inputs(beside(str(path))))


def read(path: Path) -> dict[str, Tensor]:
    items = sources.read(source(path))
    return {i.name: i if isinstance(i, Refused) else tensor_of(i) for i in items}


def content(tensor: Tensor) -> bytes:
    """A tensor's bytes, checked against what every stream promises."""
    chunks = [bytes(chunk) for chunk in tensor.data()]
    assert all(len(chunk) % tensor.dtype.bits == 0 for chunk in chunks[:-1])
    assert sum(map(len, chunks)) == tensor.nbytes
    return b"".join(chunks)


def assert_holds(tensor: Tensor, array: Any) -> None:
    assert (tensor.dtype.name, tensor.shape) == (array.dtype.name, array.shape)
    assert content(tensor) == array.astype(array.dtype.newbyteorder("<")).tobytes()


def zipped(path: Path, members: Mapping[str, bytes], compression: int = zipfile.ZIP_STORED) -> None:
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression)


class Constant(NamedTuple):
    """A tensor of a TFLite model."""

    name: str | None
    type: int
    shape: Sequence[int]
    data: bytes
    scale: Sequence[float] = ()
    zero_point: Sequence[int] = ()
    axis: int = 0
    details: tuple[int, ...] = ()  # the type of QuantizationDetails, then that table's fields
    appended: bool = False  # held by offset and size, after the flatbuffer
    sparse: bool = False


def tflite_model(path: Path, *subgraphs: Sequence[Constant]) -> None:
    start = 1 << 16  # of the appended buffers
    constants = [constant for graph in subgraphs for constant in graph]
    tflite = import_module("tflite")
    builder = import_module("flatbuffers").Builder(sum(len(c.data) for c in constants) + start)

    def table(kind: str, **fields: Any) -> Any:
        getattr(tflite, f"{kind}Start")(builder)
        for name, value in fields.items():
            getattr(tflite, f"{kind}Add{name}")(builder, value)
        return builder.EndObject()

    def tables(offsets: Sequence[int]) -> Any:
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def numbers(values: Sequence[float], kind: str) -> Any:
        return builder.CreateNumpyVector(np.array(values, kind))

    def tensor(c: Constant) -> Any:
        if c.appended:
            buffers.append(table("Buffer", Offset=start + len(tail), Size=len(c.data)))
            tail.extend(c.data)
        else:
            buffers.append(table("Buffer", Data=builder.CreateByteVector(c.data)))
        stated = {"Scale": numbers(c.scale, "f4"), "ZeroPoint": numbers(c.zero_point, "i8")}
        if c.details:
            builder.StartObject(len(c.details))
            for slot, value in enumerate(c.details[1:]):
                builder.PrependInt32Slot(slot, value, 0)
            stated |= {"Details": builder.EndObject(), "DetailsType": c.details[0]}
        return table(
            "Tensor",
            Shape=numbers(c.shape, "i4"),
            Type=c.type,
            Buffer=len(buffers) - 1,
            Name=builder.CreateString(c.name) if c.name else 0,
            Quantization=table("QuantizationParameters", QuantizedDimension=c.axis, **stated),
            Sparsity=table("SparsityParameters") if c.sparse else 0,
        )

    buffers, tail = [table("Buffer")], bytearray()
    graphs = [table("SubGraph", Tensors=tables([tensor(c) for c in graph])) for graph in subgraphs]
    model = table("Model", Version=3, Subgraphs=tables(graphs), Buffers=tables(buffers))
    builder.Finish(model, b"TFL3")
    path.write_bytes(builder.Output().ljust(start if tail else 0, b"\0") + tail)


def write_tflite(path: Path, arrays: Arrays) -> None:
    types = import_module("tflite").TensorType
    codes = {name: getattr(types, array.dtype.name.upper()) for name, array in arrays.items()}
    tflite_model(path, [Constant(n, codes[n], a.shape, a.tobytes()) for n, a in arrays.items()])


def write_onnx(path: Path, arrays: Arrays, nodes: Sequence[Any] = (), **options: Any) -> None:
    onnx = import_module("onnx")
    tensors = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
    graph = onnx.helper.make_graph(nodes, "graph", [], [], tensors)
    onnx.save(onnx.helper.make_model(graph), path, **options)


def write_hdf5(path: Path | io.BytesIO, arrays: Arrays, **options: Any) -> None:
    with import_module("h5py").File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **options)


def write_keras(path: Path, arrays: Arrays, compression: int = zipfile.ZIP_STORED) -> None:
    write_hdf5(weights := io.BytesIO(), arrays)
    zipped(path, {"config.json": b"{}", "model.weights.h5": weights.getvalue()}, compression)


def write_gguf(path: Path, arrays: Arrays, prepare: Callable[[Any], object] = id) -> None:
    writer = import_module("gguf").GGUFWriter(path, "llama")
    prepare(writer)
    for name, array in arrays.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_tvm(path: Path, arrays: Arrays, types: Mapping[str, tuple[int, int]] = {}) -> None:
    """`types` gives the type code and bits of arrays that stand for another type."""
    with path.open("wb") as file:
        file.write(struct.pack("<3Q", 0xF7E58D4F05049CB7, 0, len(arrays)))
        file.writelines(struct.pack("<Q", len(name.encode())) + name.encode() for name in arrays)
        file.write(struct.pack("<Q", len(arrays)))
        for name, array in arrays.items():
            kind = types.get(name) or ("iuf".index(array.dtype.kind), 8 * array.itemsize)
            file.write(struct.pack("<2Q3iBBH", 0xDD5E40F096B4A13F, 0, 1, 0, array.ndim, *kind, 1))
            file.write(struct.pack(f"<{array.ndim + 1}q", *array.shape, array.nbytes))
            file.write(array.tobytes())


def _short_type(array: Any) -> str:
    return f"{array.dtype.kind}{8 * array.itemsize}"


def write_pnnx(path: Path, arrays: Arrays, types: Mapping[str, str] = {}) -> None:
    """Each array is named OPERATOR.ATTRIBUTE."""
    lines = ["7767517", f"{len(arrays)} {len(arrays)}"]
    for place, (name, array) in enumerate(arrays.items()):
        operator, _, key = name.rpartition(".")
        stated = f"({','.join(map(str, array.shape))}){types.get(name) or _short_type(array)}"
        lines.append(f"pnnx.Attribute   {operator}   0 1 {place} @{key}={stated} #{place}={stated}")
    path.write_text("\n".join(lines) + "\n")
    zipped(path.with_suffix(".bin"), {name: array.tobytes() for name, array in arrays.items()})


def write_openvino(path: Path, arrays: Arrays) -> None:
    layers, edges = [], []
    with path.with_suffix(".bin").open("wb") as file:
        for place, (name, array) in enumerate(arrays.items()):
            dims = "".join(f"<dim>{size}</dim>" for size in array.shape)
            layers.append(
                f'<layer id="{2 * place}" name="{name}" type="Const" version="opset1">'
                f'<data element_type="{_short_type(array)}" offset="{file.tell()}" '
                f'shape="{", ".join(map(str, array.shape))}" size="{array.nbytes}"/>'
                f'<output><port id="0" precision="FP32">{dims}</port></output></layer>'
                f'<layer id="{2 * place + 1}" name="out{place}" type="Result" version="opset1">'
                f'<input><port id="0">{dims}</port></input></layer>\n'
            )
            edges.append(
                f'<edge from-layer="{2 * place}" from-port="0" '
                f'to-layer="{2 * place + 1}" to-port="0"/>'
            )
            file.write(array.tobytes())
    body = f"<layers>{''.join(layers)}</layers><edges>{''.join(edges)}</edges>"
    path.write_text(f'<net name="model" version="11">{body}</net>')


def write_paddle(path: Path, arrays: Arrays, protocol: int = 4) -> None:
    with path.open("wb") as file:
        pickle.dump(dict(arrays), file, protocol)


class Name(NamedTuple):
    """A class or function for a pickle to name. It need not exist."""

    dotted: str


class Call(NamedTuple):
    maker: str
    args: tuple[Any, ...] = ()
    state: Any = None


class Storage(NamedTuple):
    key: str
    array: Any
    kind: str = ""  # as in torch.FloatStorage
    device: str = "cpu"


def torch_tensor(storage: Storage, *view: Any, function: str = "tensor_v2", more: Any = ()) -> Call:
    """`view` is an offset, sizes and strides; by default, the array's own."""
    array = storage.array
    view = view or (0, array.shape, tuple(step // array.itemsize for step in array.strides))
    hooks = Call("collections.OrderedDict")
    return Call(f"torch._utils._rebuild_{function}", (storage, *view, False, hooks, *more))


def torch_save(path: Path, root: Any, legacy: bool = False, **records: bytes) -> None:
    """What torch.save writes for a tree of containers, calls and storages."""
    kinds = {"float32": "Float", "float16": "Half", "int8": "Char", "int32": "Int", "int64": "Long"}
    storages: dict[str, Any] = {}

    def dump(node: Any) -> bytes:
        if isinstance(node, Name):
            return "c{}\n{}\n".format(*node.dotted.rsplit(".", 1)).encode()
        if isinstance(node, Call):
            state = b"" if node.state is None else dump(node.state) + b"b"
            return dump(Name(node.maker)) + dump(node.args) + b"R" + state
        if isinstance(node, Storage):
            storages[node.key] = node.array
            kind = Name(f"torch.{node.kind or kinds[node.array.dtype.name]}Storage")
            fields = "storage", kind, node.key, node.device, node.array.size
            return dump((*fields, None) if legacy else fields) + b"Q"
        if isinstance(node, dict):
            return b"}(" + b"".join(dump(key) + dump(value) for key, value in node.items()) + b"u"
        if isinstance(node, list | tuple):
            items = b"(" + b"".join(map(dump, node))
            return items + b"t" if isinstance(node, tuple) else b"]" + items + b"e"
        return pickle.dumps(node, 2)[2:-1]

    main = b"\x80\x02" + dump(root) + b"."
    if not legacy:
        members = {"data.pkl": main, "version": b"3\n", **records}
        members |= {f"data/{key}": array.tobytes() for key, array in storages.items()}
        zipped(path, {f"archive/{name}": data for name, data in members.items()})
        return
    with path.open("wb") as file:
        for header in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}):
            pickle.dump(header, file, 2)
        file.write(main + pickle.dumps(sorted(storages), 2))
        for _, array in sorted(storages.items()):
            file.write(struct.pack("<q", array.size) + array.tobytes())


def write_pytorch(path: Path, arrays: Arrays, legacy: bool = False) -> None:
    storages = [Storage(str(place), array) for place, array in enumerate(arrays.values())]
    torch_save(path, dict(zip(arrays, map(torch_tensor, storages), strict=True)), legacy)


WRITERS: dict[str, Callable[[Path, Arrays], None]] = {
    "model.tflite": write_tflite,
    "model.onnx": write_onnx,
    "model.pt": write_pytorch,
    "legacy.pt": lambda path, arrays: write_pytorch(path, arrays, legacy=True),
    "model.h5": write_hdf5,
    "model.keras": write_keras,
    "model.gguf": write_gguf,
    "model.params": write_tvm,
    "model.pnnx.param": write_pnnx,
    "model.xml": write_openvino,
    "model.pdparams": write_paddle,
}
