"""Trains the convolutional classifier and writes cnn.tflite: `python train_cnn.py [SEED]`.

Needs scikit-learn for the data, which is that of train.py, and tflite-micro for the file's schema.
A real project would use its framework's converter. This does the same steps in plain numpy.
"""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_digits

schema = import_module("tflite_micro.tensorflow.lite.micro.python.schema_py_generated")
FILTERS, CLASSES = 16, 10
PIXEL_SCALE = 1 / 16  # so an image's pixels, from 0 to 16, are the model's input as they are


class Weights(NamedTuple):
    filters: Any
    filter_bias: Any
    dense: Any
    dense_bias: Any


def forward(weights: Weights, images: Any) -> tuple[Any, Any, Any, Any]:
    """A 3x3 convolution with a ReLU, 2x2 max pooling and a dense layer. Gives every stage."""
    patches = sliding_window_view(images, (3, 3), (1, 2)).reshape(-1, 3, 2, 3, 2, 9)
    features = np.maximum(patches @ weights.filters.T + weights.filter_bias, 0)
    pooled = features.max(axis=(2, 4), keepdims=True)
    scores = pooled.reshape(len(images), -1) @ weights.dense.T + weights.dense_bias
    return patches, features, pooled, scores


def train(images: Any, labels: Any, seed: int) -> Weights:
    """Gradient descent with momentum on the cross-entropy."""
    random = np.random.default_rng(seed)
    shapes = (FILTERS, 9), (FILTERS,), (CLASSES, 9 * FILTERS), (CLASSES,)
    weights = Weights(*(random.normal(0, 0.1, shape) for shape in shapes))
    velocities = [np.zeros(shape) for shape in shapes]
    for batch in random.integers(len(images), size=(4000, 64)):
        patches, features, pooled, scores = forward(weights, images[batch])
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        error = (odds / odds.sum(axis=1, keepdims=True) - np.eye(CLASSES)[labels[batch]]) / 64
        back = (error @ weights.dense).reshape(pooled.shape) * (features == pooled) * (features > 0)
        back = back.reshape(-1, FILTERS)
        filters, dense = back.T @ patches.reshape(-1, 9), error.T @ pooled.reshape(64, -1)
        gradients = filters, back.sum(axis=0), dense, error.sum(axis=0)
        for weight, velocity, gradient in zip(weights, velocities, gradients, strict=True):
            velocity[...] = 0.9 * velocity - 0.05 * (gradient + 1e-4 * weight)
            weight += velocity
    return weights


def record(table: str, **fields: Any) -> Any:
    made = getattr(schema, f"{table}T")()
    vars(made).update(fields)
    return made


class File:
    """A TFLite model in which each layer reads the one before it."""

    def __init__(self) -> None:
        self.graph = record("SubGraph", tensors=[], operators=[], inputs=[0])
        self.buffers, self.codes = [record("Buffer")], list[Any]()
        self.last = self.tensor("input", (1, 8, 8, 1), PIXEL_SCALE)

    def tensor(self, name: str, shape: Any, scale: Any, zero: int = 0, values: Any = None) -> int:
        scales = np.array(scale, "f4").reshape(-1)
        stated = record("QuantizationParameters", scale=scales, zeroPoint=[zero] * len(scales))
        type = getattr(schema.TensorType, "INT8" if values is None else values.dtype.name.upper())
        tensor = record("Tensor", name=name, shape=list(shape), type=type, quantization=stated)
        if values is not None:
            tensor.buffer = len(self.buffers)
            self.buffers.append(record("Buffer", data=values.reshape(-1).view("u1")))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constants(self, name: str, weights: Any, bias: Any, input_scale: float) -> list[int]:
        """int8 weights with a scale for each output channel, and an int32 bias."""
        rows = weights.reshape(len(bias), -1)
        scales = np.abs(rows).max(axis=1) / 127
        stored = np.round(rows / scales[:, None]).astype("i1")
        sums = np.round(bias / (scales * input_scale)).astype("<i4")
        return [
            self.tensor(f"{name}.weight", weights.shape, scales, values=stored),
            self.tensor(f"{name}.bias", bias.shape, scales * input_scale, values=sums),
        ]

    def layer(self, kind: str, constants: list[int], output: int, table: str, **set: int) -> None:
        code = getattr(schema.BuiltinOperator, kind)
        operator = record("Operator", inputs=[self.last, *constants], outputs=[output])
        operator.opcodeIndex = len(self.codes)
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
        operator.builtinOptions = record(f"{table}Options", **set)
        self.codes.append(record("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code))
        self.graph.operators.append(operator)
        self.last = output

    def content(self) -> bytes:
        self.graph.outputs = [self.last]
        model = record("Model", version=3, subgraphs=[self.graph], buffers=self.buffers)
        model.operatorCodes, builder = self.codes, flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def quantised(weights: Weights, images: Any) -> bytes:
    """The activations' scales are those that hold all that these images give."""
    _, features, _, scores = forward(weights, images)
    scale, file, valid = features.max() / 255, File(), schema.Padding.VALID
    filters = weights.filters.reshape(FILTERS, 3, 3, 1)
    file.layer(
        "CONV_2D",
        file.constants("conv", filters, weights.filter_bias, PIXEL_SCALE),
        file.tensor("features", (1, 6, 6, FILTERS), scale, -128),
        "Conv2D",
        padding=valid,
        strideH=1,
        strideW=1,
        fusedActivationFunction=schema.ActivationFunctionType.RELU,
    )
    window = dict.fromkeys(("strideH", "strideW", "filterHeight", "filterWidth"), 2)
    pooled = file.tensor("pooled", (1, 3, 3, FILTERS), scale, -128)
    file.layer("MAX_POOL_2D", [], pooled, "Pool2D", padding=valid, **window)
    file.layer(
        "FULLY_CONNECTED",
        file.constants("dense", weights.dense, weights.dense_bias, scale),
        file.tensor("scores", (1, CLASSES), np.abs(scores).max() / 127),
        "FullyConnected",
    )
    return file.content()


def main(seed: str = "0") -> None:
    pixels, labels = load_digits(return_X_y=True)
    images, held_out = pixels.reshape(-1, 8, 8) * PIXEL_SCALE, np.arange(len(labels)) % 9 == 0
    weights = train(images[~held_out], labels[~held_out], int(seed))
    right = forward(weights, images[held_out])[-1].argmax(axis=1) == labels[held_out]
    print(f"accuracy on held-out images, before quantisation: {right.mean():.1%}")
    Path(__file__).with_name("cnn.tflite").write_bytes(quantised(weights, images[~held_out]))


if __name__ == "__main__":
    main(*sys.argv[1:])
