"""The functions of one element, by the kinds of their operators.

Each takes x, alpha and beta. kernels/float_functions.h has each as `pg_f_kind` for float32, and
these fill the tables that stand for them between 8-bit tensors.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from paramgen.core.arrays import Array

_erf = np.vectorize(math.erf)


def _logistic(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


FUNCTIONS: dict[str, Callable[[Array, float, float], Array]] = {
    "ABS": lambda x, a, b: np.abs(x),
    "NEG": lambda x, a, b: -x,
    "SIGN": lambda x, a, b: np.sign(x),
    "FLOOR": lambda x, a, b: np.floor(x),
    "CEIL": lambda x, a, b: np.ceil(x),
    "ROUND": lambda x, a, b: np.rint(x),
    "SQUARE": lambda x, a, b: x * x,
    "RECIPROCAL": lambda x, a, b: 1 / x,
    "SQRT": lambda x, a, b: np.sqrt(x),
    "RSQRT": lambda x, a, b: 1 / np.sqrt(x + a),
    "EXP": lambda x, a, b: np.exp(x),
    "LOG": lambda x, a, b: np.log(x),
    "ERF": lambda x, a, b: _erf(x),
    "CLIP": lambda x, a, b: np.clip(x, a, b),
    "RELU": lambda x, a, b: np.maximum(x, 0),
    "RELU6": lambda x, a, b: np.clip(x, 0, 6),
    "RELU_N1_TO_1": lambda x, a, b: np.clip(x, -1, 1),
    "LEAKY_RELU": lambda x, a, b: np.where(x < 0, a * x, x),
    "THRESHOLDED_RELU": lambda x, a, b: np.where(x > a, x, 0),
    "ELU": lambda x, a, b: np.where(x < 0, np.expm1(x), x),
    "SELU": lambda x, a, b: b * np.where(x < 0, a * np.expm1(x), x),
    "CELU": lambda x, a, b: np.where(x < 0, a * np.expm1(x / a), x),
    "LOGISTIC": lambda x, a, b: _logistic(x),
    "TANH": lambda x, a, b: np.tanh(x),
    "HARD_SIGMOID": lambda x, a, b: np.clip(a * x + b, 0, 1),
    "HARD_SWISH": lambda x, a, b: x * np.clip(x / 6 + 0.5, 0, 1),
    "SWISH": lambda x, a, b: x * _logistic(a * x),
    "SOFTPLUS": lambda x, a, b: np.logaddexp(x, 0),
    "SOFTSIGN": lambda x, a, b: x / (1 + np.abs(x)),
    "MISH": lambda x, a, b: x * np.tanh(np.logaddexp(x, 0)),
    "GELU": lambda x, a, b: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "GELU_TANH": lambda x, a, b: x * _logistic(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
}
