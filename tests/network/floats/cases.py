"""Small ONNX graphs. Each case adds some nodes with random shapes and options, and its inputs."""

from math import prod

import numpy as np
import onnx
from onnx import helper, numpy_helper

from paramgen.network.onnx.elementwise import CURVES


class Writer:
    """Builds a model. A tensor that no node reads becomes an output.

    `shapes` draws the structure and `values` all that training would decide.
    """

    def __init__(self, seed=0, opset=20, training=0):
        self.shapes = np.random.RandomState(seed)
        self.values = np.random.RandomState([seed, training, 1])
        self.opset, self.graph, self.count = opset, onnx.GraphProto(name="model"), 0

    def between(self, least, most):
        return int(self.shapes.randint(least, most + 1))

    def choose(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def shape(self, rank, most=5, least=1):
        return [self.between(least, most) for _ in range(rank)]

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def input(self, shape, type="f4"):
        code = helper.np_dtype_to_tensor_dtype(np.dtype(type))
        self.graph.input.append(helper.make_tensor_value_info(self.name("x"), code, shape))
        return self.graph.input[-1].name

    def scrambled(self, shape):
        """An input whose axes lie in any order in memory."""
        order = self.shapes.permutation(len(shape))
        source = self.input([int(shape[axis]) for axis in order])
        return self.node("Transpose", source, perm=np.argsort(order).tolist())

    def constant(self, elements, type=None):
        self.graph.initializer.append(
            numpy_helper.from_array(np.asarray(elements, type), self.name("c"))
        )
        return self.graph.initializer[-1].name

    def integers(self, numbers):
        return self.constant(numbers, "i8")

    def weights(self, *shape):
        return self.constant(self.values.standard_normal(shape) / prod(shape[1:]) ** 0.5, "f4")

    def node(self, kind, *inputs, outputs=1, **attributes):
        names = [self.name(kind) for _ in range(outputs)]
        self.graph.node.append(helper.make_node(kind, inputs, names, names[0], **attributes))
        return names if outputs > 1 else names[0]

    def listed(self, kind, *inputs, since=13, **lists):
        """A node whose first option is an attribute in old opsets, and an input in new ones."""
        if self.opset < since:
            return self.node(kind, *inputs, **lists)
        first = self.integers(lists.pop(next(iter(lists))))
        return self.node(kind, *inputs, first, **lists)

    def ends(self):
        read = {name for node in self.graph.node for name in node.input}
        names = [name for node in self.graph.node for name in node.output if name not in read]
        return list(map(helper.make_empty_tensor_value_info, names))

    def model(self):
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("ai.onnx.ml", 1)]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=10)

    def save(self, path):
        if not self.graph.output:
            self.graph.output.extend(self.ends())
        onnx.save(onnx.shape_inference.infer_shapes(self.model()), path)
        return path


def sliding(w, dilates=True, pads=True):
    """An image's sizes, a window, and the options."""
    rank = w.choose(1, 2, 2)
    window, options = w.shape(rank, 4), {"strides": w.shape(rank, 3)}
    mode = w.choose("NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    dilations = w.shape(rank, 3) if dilates and "SAME" not in mode else [1] * rank
    options |= {"dilations": dilations} if dilates else {}
    if "SAME" in mode:
        options["strides"] = np.minimum(options["strides"], window).tolist()
    if mode != "NOTSET":
        options["auto_pad"] = mode
    elif pads:
        options["pads"] = [w.between(0, size - 1) for size in window * 2]
    reach = [(size - 1) * step for size, step in zip(window, dilations, strict=True)]
    return [more + w.between(1, 7) for more in reach], window, options


def batch_norm(w, source, channels):
    variance = w.constant(w.values.uniform(0.5, 2, channels), "f4")
    statistics = [w.weights(channels) for _ in range(3)]
    return w.node("BatchNormalization", source, *statistics, variance, epsilon=0.01)


def clip(w, source, least, most):
    if w.opset < 11:
        return w.node("Clip", source, min=float(least), max=float(most))
    return w.node("Clip", source, w.constant(least, "f4"), w.constant(most, "f4"))


def _followed(w, result, channels, rank):
    """Nodes that a layer can take in."""
    if w.between(0, 3) == 0:
        result = batch_norm(w, result, channels)
    if w.between(0, 3) == 0:
        result = w.node(w.choose("Add", "Mul", "Sub"), result, w.weights(channels, *[1] * rank))
    limits = w.choose(None, None, "Relu", (0, 6), (-1, 1), (-0.5, 2))
    if limits:
        result = w.node(limits, result) if limits == "Relu" else clip(w, result, *limits)
    return result


def convolution(w):
    sizes, window, options = sliding(w)
    groups, depth, filters = w.choose(
        (1, w.between(1, 9), w.between(1, 19)),
        (w.between(2, 3), w.between(1, 4), w.between(1, 11)),
        (w.between(2, 19), 1, w.choose(1, 1, 2)),
    )
    source = w.scrambled([w.between(1, 2), groups * depth, *sizes])
    if w.between(0, 4) == 0:
        margins = [0, 0, *w.shape(len(sizes), 5, 0), 0, 0, *w.shape(len(sizes), 5, 0)]
        source = w.listed("Pad", source, since=11, pads=margins)
    operands = w.weights(groups * filters, depth, *window), w.weights(groups * filters)
    result = w.node("Conv", source, *operands[: w.between(1, 2)], group=groups, **options)
    _followed(w, result, groups * filters, len(sizes))


def transposed_convolution(w):
    (sizes, window, options), (groups, depth, filters) = sliding(w), (w.between(1, 2), *w.shape(2))
    if "pads" in options:
        options["pads"] = [size // 2 for size in options["pads"]]
        options["output_padding"] = [w.between(0, step - 1) for step in options["strides"]]
    source = w.scrambled([w.between(1, 2), groups * depth, *sizes])
    operands = w.weights(groups * depth, filters, *window), w.weights(groups * filters)
    result = w.node("ConvTranspose", source, *operands[: w.between(1, 2)], group=groups, **options)
    _followed(w, result, groups * filters, len(sizes))


def gemm(w):
    shape, units, flips = w.shape(4, 4), w.between(1, 19), w.shape(2, 1, 0)
    rows, depth = shape[0], prod(shape[1:])
    source = w.scrambled([depth, rows]) if flips[0] else w.node("Flatten", w.scrambled(shape))
    matrix = w.choose(w.weights, w.weights, lambda *sizes: w.scrambled(sizes))
    bias = w.weights(*w.choose([units], [units], [1, units], [1], [rows, units]))
    options = w.choose({}, {}, {"alpha": -0.7, "beta": 1.5})
    second = matrix(*[depth, units][:: -1 if flips[1] else 1])
    result = w.node("Gemm", source, second, bias, transA=flips[0], transB=flips[1], **options)
    _followed(w, result, units, 0)


def matrix_product(w):
    batches, (rows, depth, columns) = w.shape(w.between(0, 2), 3), w.shape(3, 9)
    left, right = [*batches, rows, depth], [*batches[w.between(0, 2) :], depth, columns]
    first, second = w.choose(
        lambda: (w.scrambled(left), w.weights(depth, columns)),
        lambda: (w.scrambled(left), w.scrambled(right)),
        lambda: (w.scrambled(left), w.weights(*right)),
        lambda: (w.weights(*left), w.scrambled(right)),
        lambda: (w.scrambled(left), w.weights(depth)),
        lambda: (w.input([depth]), w.weights(*right)),
    )()
    w.node("MatMul", first, second)


def unflattened(w):
    channels, height, width = w.shape(3, 4, 2)
    flat = w.node("MatMul", w.input([1, 5]), w.weights(5, channels * height * width))
    image = w.node("Reshape", w.node("Tanh", flat), w.integers([1, channels, height, width]))
    w.node("Conv", image, w.weights(1, channels, 2, 2))


def pool(w):
    kind = w.choose("MaxPool", "AveragePool")
    sizes, window, options = sliding(w, dilates=kind == "MaxPool" and w.opset >= 10)
    if w.opset >= 10 and "pads" in options:
        options["ceil_mode"] = w.between(0, 1)
    if kind == "AveragePool":
        options["count_include_pad"] = w.between(0, 1)
    if max(options.get("dilations", [1])) > 1:
        options.pop("pads", None)  # A window could miss the image altogether.
        options.pop("ceil_mode", None)
    w.node(kind, w.scrambled([*w.shape(2, 3), *sizes]), kernel_shape=window, **options)


def resize(w):
    shape, mode = w.shape(2, 3) + w.shape(w.between(1, 2), 7, 2), w.choose("nearest", "linear")
    scales = [1, 1, *(w.choose(1, 2, 3, 1.5, 0.5 if w.opset > 9 else 4) for _ in shape[2:])]
    source, ratios = w.scrambled(shape), w.constant(scales, "f4")
    mode = "nearest" if len(shape) == 3 and w.opset < 11 else mode
    if w.opset < 9:
        w.node("Upsample", source, mode=mode, scales=list(map(float, scales)))
    elif w.opset < 11:
        w.node("Resize" if w.opset == 10 else "Upsample", source, ratios, mode=mode)
    else:
        places = w.choose("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
        rounding = w.choose("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
        options = {"coordinate_transformation_mode": places, "nearest_mode": rounding}
        none, sizes = w.constant([], "f4"), w.integers(shape[:2] + w.shape(len(shape) - 2, 11))
        w.node("Resize", source, none, *w.choose([ratios], [none, sizes]), mode=mode, **options)


def recurrent(w):
    kind, gates = w.choose(("LSTM", 4), ("GRU", 3), ("RNN", 1))
    (steps, batches), (depth, units) = w.shape(2, 4), w.shape(2, 9)
    direction = w.choose("forward", "reverse", "bidirectional")
    count, options = 1 + (direction == "bidirectional"), {}
    if kind == "GRU":
        options["linear_before_reset"] = w.between(0, 1)
    if kind == "LSTM" and w.between(0, 2) == 0:
        options |= {"activations": ["HardSigmoid", "Relu", "Relu"] * count}
        options |= {"activation_alpha": [0.25] * count, "activation_beta": [0.4] * count}
    matrices = [w.weights(count, gates * units, size) for size in (depth, units)]
    states = [
        w.choose(w.scrambled, lambda shape: w.weights(*shape))([count, batches, units])
        for _ in range(1 + (kind == "LSTM"))
    ]
    bias = w.weights(count, 2 * gates * units)
    inputs = w.scrambled([steps, batches, depth]), *matrices, *w.choose([], [bias, "", *states])
    options |= {"direction": direction, "hidden_size": units}
    w.node(kind, *inputs, outputs=1 + len(states), **options)


def _has(w, kind):
    return onnx.defs.has(kind, w.opset) and kind != "Swish"


def function(w):
    kind = w.choose(*(kind for kind in CURVES if _has(w, kind)))
    spread = w.constant(10 ** w.values.uniform(-4, 1.2), "f4")
    source = w.node("Mul", w.scrambled([2, 3, 20]), spread)
    options = {"alpha": 0.3} if kind in ("LeakyRelu", "Elu", "Celu", "HardSigmoid") else {}
    options = {"approximate": w.choose("none", "tanh")} if kind == "Gelu" else options
    if kind in ("Gelu", "Softplus", "Mish", "Elu", "Selu", "Celu", "Sigmoid", "Tanh"):
        source = w.node("Mul", w.scrambled([2, 3, 20]), w.constant(w.values.uniform(0.1, 9), "f4"))
    w.node(kind, w.node("Abs", source) if kind in ("Log", "Sqrt") else source, **options)


def _operands(w):
    shape = w.shape(w.between(1, 4))
    other = [w.choose(size, size, 1) for size in shape][w.between(0, len(shape) - 1) :]
    return w.scrambled(shape), w.choose(w.scrambled, lambda sizes: w.weights(*sizes))(other)


def arithmetic(w):
    kind, operands = w.choose("Add", "Sub", "Mul", "Max", "Min", "PRelu", "Sum"), _operands(w)
    w.node(kind, *operands[:: 1 if kind == "PRelu" else w.choose(1, -1)])


def powers(w):
    first, second = _operands(w)
    w.node("Div", first, second)
    w.node("Pow", w.node("Abs", first), second)
    w.node("Pow", first, w.constant(w.choose(2, 3, -1, 4), "f4"))
    w.node("Mean", first, second, first)
    if w.opset > 8:
        truth = w.node("Not", w.node(w.choose("Greater", "Less"), first, second))
        w.node("Where", truth, first, second)


def reduction(w):
    shape = w.shape(w.between(3, 4))
    source, kind = w.scrambled(shape), w.choose("Mean", "Mean", "Sum", "Max", "Min", "L2", "L1")
    axes = sorted({w.between(0, len(shape) - 1) for _ in range(2)})
    since = 13 if kind == "Sum" else 18
    w.listed(f"Reduce{kind}", source, since=since, axes=axes, keepdims=w.between(0, 1))
    w.node(w.choose("GlobalAveragePool", "GlobalMaxPool"), source)
    w.node(w.choose("Softmax", "LogSoftmax"), source, axis=axes[0])


def position(w):
    source = w.scrambled(shape := w.shape(w.between(2, 4)))
    axis = w.between(0, len(shape) - 1)
    best = w.node(w.choose("ArgMax", "ArgMin"), source, axis=axis, keepdims=w.between(0, 1))
    w.node("Cast", best, to=onnx.TensorProto.INT32)
    w.node("Gather", w.weights(shape[axis], 3), best)


def normalization(w):
    shape = [w.between(1, 2), 2 * w.between(1, 3), *w.shape(w.between(1, 2), 5, 3)]
    source, by_channel = w.scrambled(shape), [w.weights(shape[1]), w.weights(shape[1])]
    batch_norm(w, source, shape[1])
    w.node("InstanceNormalization", source, *by_channel)
    w.node("LpNormalization", source, axis=1, p=w.between(1, 2))
    if w.opset >= 17:
        axis = w.between(1, len(shape) - 1)
        scale, bias = (w.weights(*shape[axis:]) for _ in range(2))
        w.node("LayerNormalization", source, scale, bias, axis=axis, epsilon=0.01)
    if w.opset >= 21:
        w.node("GroupNormalization", source, *by_channel, num_groups=2)


def reshapes(w):
    """Some orders that a chain of these gives cannot be described, and force a copy."""
    source = w.input([2, 3, 4, 6])
    for _ in range(3):
        shape = w.choose([2, 3, 4, 6], [6, 24], [4, 36], [9, 2, 8], [1, 12, 1, 12], [3, 2, 6, 4])
        source = w.node("Reshape", source, w.integers(shape))
        source = w.node("Transpose", source, perm=w.shapes.permutation(len(shape)).tolist())
    wider = w.listed("Unsqueeze", source, axes=[0, 2])
    w.node("Add", w.listed("Squeeze", wider, axes=[2]), source)


def blocks(w):
    (batches, depth, height, width), side = w.shape(4, 3), w.between(2, 3)
    options = {"mode": w.choose("DCR", "CRD")} if w.opset >= 11 else {}
    source = w.scrambled([batches, depth * side**2, height, width])
    wide = w.node("DepthToSpace", source, blocksize=side, **options)
    w.node("Conv", wide, w.weights(2, depth, 2, 2))
    w.node("SpaceToDepth", wide, blocksize=side)


def slices(w):
    shape = w.shape(w.between(2, 4), 6, 2)
    source, axis = w.scrambled(shape), w.between(0, len(shape) - 1)
    start, end, step = w.choose(
        (1, 2**62, 1), (0, -1, 2), (-1, -(2**62), -1), (-9, 1, 1), (9, 0, -2)
    )
    if w.opset >= 10:
        w.node("Slice", source, *(w.integers([n]) for n in (start, end, axis, step)))
    else:
        w.node("Slice", source, starts=[1], ends=[99], axes=[axis])
    indices = w.shapes.randint(-shape[axis] * (w.opset > 10), shape[axis], w.shape(w.between(0, 2)))
    w.node("Gather", source, w.integers(indices), axis=axis)
    w.listed("Split", source, split=[1, shape[axis] - 1], axis=axis, outputs=2)


def joins(w):
    shape = w.shape(w.between(2, 4), 4)
    axis = w.between(0, len(shape) - 1)
    others = ([*shape[:axis], size, *shape[axis + 1 :]] for size in w.shape(2))
    source, parts = w.scrambled(shape), [w.scrambled(next(others)), w.weights(*next(others))]
    w.node("Concat", source, *parts[: w.between(1, 2)], axis=axis)
    w.node("Expand", source, w.integers([2, *(size if size > 1 else 3 for size in shape)]))
    w.node("Tile", source, w.integers(w.shape(len(shape), 2)))


def pad(w):
    shape, mode = w.shape(w.between(2, 4), 5, 3), w.choose("constant", "reflect", "edge")
    margins = w.shape(2 * len(shape), 2, -1 if mode == "constant" else 0)
    if mode == "constant" and w.opset >= 11:
        w.node("Pad", w.scrambled(shape), w.integers(margins), w.constant(w.choose(0, 0.5), "f4"))
    else:
        w.listed("Pad", w.scrambled(shape), since=11, pads=margins, mode=mode)


def shape_arithmetic(w):
    """What `x.view(x.size(0), -1)` becomes."""
    source = w.scrambled(w.shape(3))
    batch = w.listed(
        "Unsqueeze", w.node("Gather", w.node("Shape", source), w.integers(0)), axes=[0]
    )
    rest = w.node("Constant", value=numpy_helper.from_array(np.array([-1])))
    w.node("Reshape", source, w.node("Concat", batch, rest, axis=0))


WEIGHTED = convolution, convolution, transposed_convolution, gemm, matrix_product, unflattened
MOVES = reshapes, blocks, slices, joins, pad, shape_arithmetic
FAMILIES = {
    "weighted": (*WEIGHTED, recurrent),
    "elementwise": (function, function, function, function, arithmetic, arithmetic, powers),
    "gathering": (pool, pool, resize, resize, reduction, position, normalization),
    "moves": MOVES,
}
EVERY_CASE = [case for family in FAMILIES.values() for case in family]


def model_of(cases, repeats, path, **options):
    w = Writer(**options)
    for _ in range(repeats):
        for case in cases:
            case(w)
    return w.save(path)
