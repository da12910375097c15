"""Small TFLite models with seeded contents, written with the schema's own library."""

import hashlib
from math import prod
from typing import NamedTuple

import flatbuffers
import numpy as np
import tflite

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)


def noise(seed, shape, least, most):
    """Integers that, unlike a numpy generator's, are the same in every version."""
    words = np.frombuffer(hashlib.shake_128(str(seed).encode()).digest(4 * prod(shape)), "<u4")
    return (words.astype(np.int64) % (most - least + 1) + least).reshape(shape)


class Slot(NamedTuple):
    type: str
    shape: tuple
    scale: tuple = ()
    zero_point: tuple = ()
    axis: int = 0
    values: np.ndarray | None = None


class Model:
    """Each layer has inputs and an output of its own, unless it is given a `source`."""

    def __init__(self, seed=0):
        self.seed, self.draws = seed, 0
        self.slots, self.operators, self.inputs, self.outputs = [], [], [], []

    def draw(self, shape, least, most):
        self.draws += 1
        return noise((self.seed, self.draws), shape, least, most)

    def scales(self, about, count=1):
        return tuple(about * self.draw((count,), 700_000, 1_400_000) / 1e6)

    def slot(self, *fields, **named):
        self.slots.append(Slot(*fields, **named))
        return len(self.slots) - 1

    def activation(self, type, shape, about=0.05):
        zero_point = tuple(self.draw((1,), -40, 40)) if type == "int8" else (0,)
        return self.slot(
            type, shape, self.scales(about / 256 if type == "int16" else about), zero_point
        )

    def input(self, type, shape, about=0.05):
        self.inputs.append(self.activation(type, shape, about))
        return self.inputs[-1]

    def operator(self, kind, inputs, output, table=None, **options):
        self.operators.append((kind, inputs, output, table, options))
        self.outputs = [slot for slot in self.outputs if slot not in inputs] + [output]
        return output

    def weighted(self, source, shape, axis, weights="int8", bias="int32", per_channel=True, zero=0):
        """A layer's inputs, scaled so that its outputs spread over their range."""
        channels, most = shape[axis], 7 if weights == "int4" else 127
        scale = self.scales(
            1 / most / (prod(shape) / channels) ** 0.5, channels if per_channel else 1
        )
        zeros = (0,) * len(scale)
        values = self.draw(shape, -most, most)
        inputs = [source, self.slot(weights, shape, scale, (zero,) * len(scale), axis, values), -1]
        if bias:
            scale = tuple(np.multiply(scale, self.slots[source].scale[0]))
            values = self.draw((channels,), -30 * most, 30 * most)
            inputs[2] = self.slot(bias, (channels,), scale, zeros, 0, values)
        return inputs

    def conv(self, shape, filter, type="int8", *, depthwise=False, stride=(1, 1), dilation=(1, 1),
             padding=SAME, function=NONE, source=None, **weights):  # fmt: skip
        source = self.input(type, shape) if source is None else source
        axis = 3 if depthwise else 0
        inputs = self.weighted(source, filter, axis, **weights)
        image = slid(shape, filter[1:3], stride, dilation, padding)
        output = self.activation(type, (*image, filter[axis]), 0.07)
        options = {"Padding": padding, "FusedActivationFunction": function}
        options |= {"StrideH": stride[0], "StrideW": stride[1]}
        options |= {"DilationHFactor": dilation[0], "DilationWFactor": dilation[1]}
        if depthwise:
            inputs = [slot for slot in inputs if slot >= 0]  # TFLM takes no -1 here
            options["DepthMultiplier"] = filter[3] // shape[3]
            return self.operator("DEPTHWISE_CONV_2D", inputs, output, "DepthwiseConv2D", **options)
        return self.operator("CONV_2D", inputs, output, "Conv2D", **options)

    def dense(self, shape, channels, type="int8", *, function=NONE, source=None, **weights):
        source = self.input(type, shape) if source is None else source
        inputs = self.weighted(source, (channels, shape[-1]), 0, **weights)
        output = self.activation(type, (*shape[:-1], channels), 0.07)
        options = {"FusedActivationFunction": function, "KeepNumDims": len(shape) > 2}
        return self.operator("FULLY_CONNECTED", inputs, output, "FullyConnected", **options)

    def pool(self, kind, shape, size, type="int8", *, stride=(1, 1), padding=SAME, function=NONE):
        source = self.input(type, shape)
        image = slid(shape, size, stride, (1, 1), padding)
        output = self.slot(*self.slots[source]._replace(shape=(*image, shape[3])))
        options = {"Padding": padding, "FusedActivationFunction": function}
        options |= {"StrideH": stride[0], "StrideW": stride[1]}
        options |= {"FilterHeight": size[0], "FilterWidth": size[1]}
        return self.operator(f"{kind}_POOL_2D", [source], output, "Pool2D", **options)

    def add(self, shape, type="int8", *, other=None, constant=False, function=NONE):
        first = self.input(type, shape)
        second = (self.activation if constant else self.input)(type, other or shape, 0.02)
        if constant:
            self.slots[second] = self.slots[second]._replace(values=self.draw(shape, -128, 127))
        output = self.activation(type, shape, 0.06)
        return self.operator(
            "ADD", [first, second], output, "Add", FusedActivationFunction=function
        )

    def softmax(self, shape, type="int8", result="int8", *, beta=1.0, about=0.05):
        scale, zero_point = {"int8": (2**-8, -128), "int16": (2**-16, -32768)}[result]
        if type == "int16":
            scale, zero_point = 2**-15, 0
        source, output = (
            self.input(type, shape, about),
            self.slot(result, shape, (scale,), (zero_point,)),
        )
        return self.operator("SOFTMAX", [source], output, "Softmax", Beta=beta)

    def samples(self):
        """An array for each input, over its whole range."""
        slots = [self.slots[index] for index in self.inputs]
        return [
            noise(index, slot.shape, np.iinfo(slot.type).min, np.iinfo(slot.type).max).astype(
                slot.type
            )
            for index, slot in enumerate(slots)
        ]

    def save(self, path):
        path.write_bytes(_Writer().model(self))
        return path


def slid(shape, size, stride, dilation, padding):
    """The batch, height and width of the output."""
    sizes = zip(shape[1:3], size, stride, dilation, strict=True)
    return shape[0], *(len(range(0, n - padding * (k - 1) * d, s)) for n, k, s, d in sizes)


class _Writer:
    def __init__(self):
        self.builder = flatbuffers.Builder()

    def table(self, name, **fields):
        getattr(tflite, f"{name}Start")(self.builder)
        for field, value in fields.items():
            getattr(tflite, f"{name}Add{field}")(self.builder, value)
        return getattr(tflite, f"{name}End")(self.builder)

    def numbers(self, values, type="<i4"):
        return self.builder.CreateNumpyVector(np.array(values, type))

    def tables(self, offsets):
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return self.builder.EndVector()

    def buffer(self, slot):
        if slot is None or slot.values is None:
            return self.table("Buffer")
        if slot.type == "int4":
            nibbles = np.append(slot.values & 15, [0] * (slot.values.size % 2)).astype(np.uint8)
            content = (nibbles[::2] | nibbles[1::2] << 4).tobytes()
        else:
            content = slot.values.astype(slot.type).tobytes()
        self.builder.Prep(16, len(content))
        return self.table("Buffer", Data=self.builder.CreateByteVector(content))

    def tensor(self, index, slot):
        fields = {"Shape": self.numbers(slot.shape), "Buffer": index + 1}
        if slot.scale:
            fields["Quantization"] = self.table(
                "QuantizationParameters",
                Scale=self.numbers(slot.scale, "<f4"),
                ZeroPoint=self.numbers(slot.zero_point, "<i8"),
                QuantizedDimension=slot.axis,
            )
        return self.table("Tensor", Type=getattr(tflite.TensorType, slot.type.upper()), **fields)

    def operator(self, kinds, kind, inputs, output, table, options):
        fields = {"Inputs": self.numbers(inputs), "Outputs": self.numbers([output])}
        if table:
            fields["BuiltinOptions"] = self.table(f"{table}Options", **options)
            fields["BuiltinOptionsType"] = getattr(tflite.BuiltinOptions, f"{table}Options")
        return self.table("Operator", OpcodeIndex=kinds.index(kind), **fields)

    def model(self, model):
        kinds = sorted({operator[0] for operator in model.operators})
        codes = [getattr(tflite.BuiltinOperator, kind) for kind in kinds]
        codes = [
            self.table("OperatorCode", BuiltinCode=code, DeprecatedBuiltinCode=min(code, 127))
            for code in codes
        ]
        graph = self.table(
            "SubGraph",
            Tensors=self.tables([self.tensor(*item) for item in enumerate(model.slots)]),
            Operators=self.tables([self.operator(kinds, *item) for item in model.operators]),
            Inputs=self.numbers(model.inputs),
            Outputs=self.numbers(model.outputs),
        )
        root = self.table(
            "Model",
            Version=3,
            OperatorCodes=self.tables(codes),
            Subgraphs=self.tables([graph]),
            Buffers=self.tables([self.buffer(slot) for slot in [None, *model.slots]]),
        )
        self.builder.Finish(root, b"TFL3")
        return bytes(self.builder.Output())
