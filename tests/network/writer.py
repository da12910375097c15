"""Small TFLite models with seeded contents, and what TensorFlow Lite Micro makes of a model."""

import os
from importlib import import_module
from math import prod

import flatbuffers
import numpy as np
import pytest

if os.environ.get("CI") != "true":
    pytest.importorskip("tflite_micro")
runtime = import_module("tflite_micro.python.tflite_micro.runtime")
schema = import_module("tflite_micro.tensorflow.lite.micro.python.schema_py_generated")

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}


class Writer:
    """Builds a model. A tensor that no layer reads becomes an output.

    `shapes` draws the structure and `values` all that training would decide, so two writers that
    differ only in `training` give one architecture.
    """

    def __init__(self, seed=0, training=0):
        self.shapes = np.random.RandomState(seed)
        self.values = np.random.RandomState([seed, training, 1])
        self.model = schema.ModelT()
        self.model.version, self.model.buffers = 3, [schema.BufferT()]
        self.model.operatorCodes, self.model.subgraphs = [], []
        self.graph = self.subgraph()

    def subgraph(self):
        graph = schema.SubGraphT()
        graph.tensors, graph.operators, graph.inputs, graph.outputs = [], [], [], []
        self.model.subgraphs.append(graph)
        return graph

    def between(self, least, most):
        return int(self.shapes.randint(least, most + 1))

    def choose(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def shape(self, rank, most=5):
        return tuple(self.between(1, most) for _ in range(rank))

    def scale(self, about, count=1):
        return about * self.values.uniform(0.6, 1.6, count)

    def tensor(self, type, shape, scale=None, zero=0, axis=0, values=None, state=False):
        tensor = schema.TensorT()
        tensor.type, tensor.shape = getattr(schema.TensorType, type.upper()), list(shape)
        tensor.isVariable, tensor.name = state, f"t{len(self.graph.tensors)}"
        if scale is not None:
            tensor.quantization = stated = schema.QuantizationParametersT()
            stated.scale, stated.quantizedDimension = np.array(scale, "f4").reshape(-1), axis
            stated.zeroPoint = np.full(len(stated.scale), zero, "i8")
        if values is not None:
            stored = np.asarray(values).astype("i1" if type == "int4" else type).reshape(-1)
            if type == "int4":
                nibbles = np.append(stored & 15, [0] * (stored.size % 2)).astype("u1")
                stored = nibbles[::2] | nibbles[1::2] << 4
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            self.model.buffers[-1].data = stored.view("u1")
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def integers(self, values):
        return self.tensor("int32", np.shape(values), values=values)

    def activation(self, type, shape, about=0.05, **more):
        if type == "float32":
            return self.tensor(type, shape, **more)
        zero = {"int8": 0, "uint8": 128}[type] + self.values.randint(-40, 40) if "8" in type else 0
        return self.tensor(
            type, shape, self.scale(about / (1 if "8" in type else 256)), zero, **more
        )

    def input(self, type, shape, about=0.05):
        return self.as_input(self.activation(type, shape, about))

    def as_input(self, slot):
        self.graph.inputs.append(slot)
        return slot

    def constant(self, type, shape, about=0.05):
        return self.activation(type, shape, about, values=noise(self.values, type, shape))

    def like(self, slot, shape=None, **more):
        """A new tensor with another's type and quantisation."""
        model = self.graph.tensors[slot]
        new = self.tensor(TYPES[model.type], model.shape if shape is None else shape, **more)
        self.graph.tensors[new].quantization = model.quantization
        return new

    def shape_of(self, slot):
        return tuple(self.graph.tensors[slot].shape)

    def scale_of(self, slot):
        return self.graph.tensors[slot].quantization.scale

    def weights(self, shape, axis=0, type="int8", per_channel=True, zero=0):
        """Weights whose sums are about as large as their inputs."""
        most = 7 if type == "int4" else 127
        about = 1 / most / (prod(shape) / shape[axis]) ** 0.5
        scale = self.scale(about, shape[axis] if per_channel else 1)
        return self.tensor(type, shape, scale, zero, axis, self.values.randint(-most, most, shape))

    def bias(self, type, source, weights, count):
        scale = self.scale_of(source) * self.scale_of(weights)
        values = self.values.uniform(-1, 1, count) / scale
        return self.tensor(type, (count,), scale, values=values.clip(-(2**24), 2**24))

    def layer(self, kind, inputs, outputs, table=None, custom=None, **options):
        operator, code = schema.OperatorT(), schema.OperatorCodeT()
        code.builtinCode, code.customCode = getattr(schema.BuiltinOperator, kind), custom
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator.opcodeIndex = len(self.model.operatorCodes)
        self.model.operatorCodes.append(code)
        operator.inputs, operator.outputs = inputs, np.array(outputs, "i4").reshape(-1).tolist()
        if table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            operator.builtinOptions = getattr(schema, f"{table}OptionsT")()
            assert set(options) <= set(vars(operator.builtinOptions)), options
            vars(operator.builtinOptions).update(options)
        self.graph.operators.append(operator)
        return outputs

    def save(self, path):
        main = self.model.subgraphs[0]
        read = {slot for operator in main.operators for slot in operator.inputs}
        written = [slot for operator in main.operators for slot in operator.outputs]
        main.outputs = main.outputs or [slot for slot in written if slot not in read]
        return save(self.model, path)


def save(model, path):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


def load(path):
    return schema.ModelT.InitFromPackedBuf(bytearray(path.read_bytes()), 0)


def with_every_layer_as_output(path, new_path):
    model = load(path)
    main = model.subgraphs[0]
    written = (slot for operator in main.operators for slot in operator.outputs)
    main.outputs = [slot for slot in written if TYPES[main.tensors[slot].type] != "resource"]
    model.signatureDefs = model.metadata = None
    return save(model, new_path)


def noise(random, type, shape, spread=1.0):
    """Elements over that part of the type's range."""
    if type == "float32":
        return np.asarray(random.uniform(-4, 4, shape) * spread, "f4")
    if type == "int32":
        return np.asarray(random.randint(-(2**17), 2**17, shape) * spread, "i4")
    least, most = np.iinfo(type).min, np.iinfo(type).max
    return np.asarray(random.randint(least, most + 1, shape) * spread).astype(type)


def samples(path, runs=3):
    """The inputs of each run. Later runs are quieter, since loud noise saturates a classifier."""
    main, random = load(path).subgraphs[0], np.random.RandomState(7)
    tensors = [main.tensors[slot] for slot in main.inputs]
    return [
        [noise(random, TYPES[t.type], tuple(t.shape), 0.4 ** (run % 4)) for t in tensors]
        for run in range(runs)
    ]


def reference(path, inputs):
    """The outputs of each of several successive runs."""
    interpreter = runtime.Interpreter.from_bytes(path.read_bytes(), arena_size=32 << 20)
    count, results = len(load(path).subgraphs[0].outputs), []
    for run in inputs:
        for index, array in enumerate(run):
            interpreter.set_input(array, index)
        interpreter.invoke()
        results.append([interpreter.get_output(index).copy() for index in range(count)])
    return results
