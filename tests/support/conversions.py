"""Calls the value transforms on numpy arrays, and knows each dtype's independent reference."""

from weakref import WeakKeyDictionary

import ml_dtypes
import numpy as np

from paramgen.core import arrays
from paramgen.core.dtypes import DTYPES
from paramgen.manifest.model import Options
from paramgen.transforms.convert import convert, real_values
from paramgen.transforms.options import Quantize
from paramgen.transforms.quantize import quantize

FLOATS = {
    "float8_e4m3fn": ml_dtypes.float8_e4m3fn,
    "float8_e5m2": ml_dtypes.float8_e5m2,
    "bfloat16": ml_dtypes.bfloat16,
    "float16": np.float16,
    "float32": np.float32,
    "float64": np.float64,
}


def tensor(values, dtype=None):
    """A tensor of stored elements. A list with no dtype is float32."""
    if hasattr(values, "parts"):
        return values
    if dtype:
        return arrays.from_array("t", np.asarray(values, DTYPES[dtype].numpy), DTYPES[dtype])
    return arrays.from_array("t", np.float32(values) if isinstance(values, list) else values)


_CONVERSIONS = WeakKeyDictionary()


def _kept(result):
    _CONVERSIONS[result.tensor] = result.conversion
    return result.tensor


def clipped(result):
    """How many values were clipped to give a result of `converted` or `quantized`."""
    conversion = _CONVERSIONS[result]
    return conversion.count_clipped() if conversion and conversion.count_clipped else 0


def converted(values, dtype, **options):
    return _kept(convert(tensor(values), DTYPES[dtype], Options(**options)))


def quantized(values, dtype="int8", others=None, rounding=None, overflow=None, **how):
    options = Options(quantize=Quantize(**how), rounding=rounding, overflow=overflow)
    return _kept(quantize(tensor(values), DTYPES[dtype], options, (others or {}).__getitem__))


def stored(result, part=None):
    return arrays.load(result.parts[part] if part else result)


def real(result):
    return arrays.load(real_values(result))


def raw(result):
    return b"".join(result.data())
