"""A manifest with every dtype and every awkward value, and what numpy says its bytes are."""

import json

import ml_dtypes
import numpy as np

NUMPY = {
    **{name: name for name in ("bool", "float16", "float32", "float64", "complex64", "complex128")},
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{name: getattr(ml_dtypes, name) for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2")},
    "q7": "int8",
    "q15": "int16",
    "q31": "int32",
}
FLOAT32_BITS = [0x322BCC77, 0x3F666666, 1, 0x7F7FFFFF, 0x7F800000, 0xFF800000, 0x80000000, 0]
FLOAT32_BITS += [0xFFC12345, 0x7F800001, 0x007FFFFF]
FLOAT64_BITS = [0x3FB999999999999A, 1, 0x7FEFFFFFFFFFFFFF, 0xFFF0 << 48, 1 << 63]
FLOAT64_BITS += [0xFFF8000000012345, 0x7FF0000000000001, 0x36A0000000000001, 0x47EFFFFFF0000000]
NAMES = ["a/b;c:0", "0.weight", "x*/y", 'q"\\', "t??/", "poids.é.权重", "long" * 100, "on"]


def awkward(project, doubles=True):
    """Writes the manifest. Gives each tensor's dtype name and array."""
    rng = np.random.default_rng(1)
    tensors = {}
    for name, numpy_type in NUMPY.items():
        size = np.dtype(numpy_type).itemsize
        array = np.frombuffer(rng.bytes(21 * size), numpy_type).reshape(3, 7).copy()
        if name == "bool":
            array = rng.random((3, 7)) < 0.5
        elif array.dtype.kind in "iu":
            array[0, :3] = np.iinfo(array.dtype).min, np.iinfo(array.dtype).max, 0
        tensors[name] = name, array
    tensors["edge32"] = "float32", np.array(FLOAT32_BITS, "u4").view("f4")
    tensors["edge64"] = "float64", np.array(FLOAT64_BITS, "u8").view("f8")
    tensors["scalar"] = "int32", np.array(0x01020304, "i4")
    tensors["empty"] = "float32", np.zeros((0, 3), "f4")
    tensors["zero"] = "float32", np.array([0.0], "f4")
    tensors["minus_zero"] = "float32", np.array([-0.0], "f4")
    tensors["twin"] = tensors["int16"]
    for number, name in enumerate(NAMES):
        tensors[name] = "int8", np.array([number, 2, 3], "i1")
    if not doubles:
        tensors = {k: v for k, v in tensors.items() if v[0] not in ("float64", "complex128")}
    lines = ["tensors:"]
    for number, (name, (dtype, array)) in enumerate(tensors.items()):
        (project.folder / f"{number}.raw").write_bytes(array.tobytes())
        lines.append(
            f"  - {{name: {json.dumps(name, ensure_ascii=False)}, file: {number}.raw, "
            f"dtype: {dtype}, shape: {list(array.shape)}}}"
        )
    project.write("\n".join(lines) + "\n")
    return tensors


def stored_bytes(array, byteorder):
    if byteorder == "little":
        return array.tobytes()
    word = array.itemsize // (2 if array.dtype.kind == "c" else 1)
    return array.reshape(-1).view(f"u{word}").byteswap().tobytes()


def as_floats(dtype, array):
    with np.errstate(all="ignore"):
        floats = array.reshape(-1).astype("f4")
    return floats / np.float32(2 ** int(dtype[1:])) if dtype[0] == "q" else floats


# Tensors with scales, palettes and layouts, from w.npy and b.npy.
CONVERTED = """
  - {name: per_channel, file: w.npy, dtype: int8, quantize: {scheme: symmetric, axis: 0}}
  - {name: last_axis, file: w.npy, dtype: uint8, quantize: {scheme: affine, axis: 3}}
  - {name: nibbles, file: w.npy, dtype: int4, quantize: {scheme: symmetric, axis: 1}}
  - {name: crumbs, file: w.npy, dtype: uint2, quantize: {scheme: affine}}
  - {name: blocked, file: w.npy, dtype: int8, quantize: {scheme: affine, axis: 0},
     layout: oihw -> OIhw2i4o}
  - {name: clustered, file: w.npy, palette: {bits: 3, axis: 0}}
  - {name: both, file: w.npy, dtype: int8, quantize: {scheme: symmetric, axis: 0},
     palette: {bits: 5}, layout: oihw -> hwio}
  - {name: bias, file: b.npy, dtype: int32,
     quantize: {bias_of: per_channel, input_scale: 0.01, output_scale: 0.1}}
  - {name: blob, file: b.npy, format: raw}
"""


def add_converted(project):
    rng = np.random.default_rng(2)
    weights = rng.normal(0.2, 1, (5, 3, 3, 3)).astype("f4")
    text = project.manifest.read_text("utf-8") if project.manifest.exists() else "tensors:"
    project.write(text + CONVERTED, w=weights, b=rng.normal(size=5).astype("f4"))
