"""Each function adds one layer with random shapes and options, and inputs of its own."""

from math import prod

import numpy as np

from tests.network.writer import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, TANH, VALID, Writer, noise


def _type(w):
    return w.choose("int8", "int8", "int16")


def _fused(w):
    return {"fusedActivationFunction": w.choose(NONE, NONE, RELU, RELU6, RELU_N1_TO_1)}


def _slide(w, dilates=True):
    """An image, a window, the output's batch, height and width, and the options."""
    window, stride, padding = w.shape(2, 4), w.shape(2, 3), w.choose(SAME, VALID)
    dilation = w.shape(2, 2) if dilates else (1, 1)
    if w.between(0, 4) == 0:
        window = stride = 1, 1
    reach = [(k - 1) * d * padding for k, d in zip(window, dilation, strict=True)]
    image = w.between(1, 2), *(more + w.between(1, 7) for more in reach)
    slid = (len(range(0, n - r, s)) for n, r, s in zip(image[1:], reach, stride, strict=True))
    options = {"padding": padding, "strideH": stride[0], "strideW": stride[1], **_fused(w)}
    if dilates:
        options |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
    return image, window, (image[0], *slid), options


def _weighted(w, source, type, shape, axis=0, narrow=True, per_channel=None, **more):
    """A layer's inputs, in any of the forms that the reference takes."""
    per_channel = w.choose(True, True, False) if per_channel is None else per_channel
    kind = more.pop("kind", w.choose("int8", "int8", "int4") if type == "int8" else "int8")
    weights = w.weights(shape, axis, kind, per_channel, **more)
    sums = "int32" if type == "int8" else w.choose("int64", "int32" if narrow else "int64")
    bias = [w.bias(sums, source, weights, shape[axis])] if w.between(0, 4) else []
    return [source, weights, *bias]


def convolution(w):
    (image, window, slid, options), type = _slide(w), _type(w)
    groups, depth, filters = w.choose(1, 1, 2, 3), w.between(1, 9), w.between(1, 6)
    source = w.input(type, (*image, depth * groups))
    inputs = _weighted(w, source, type, (filters * groups, *window, depth))
    w.layer("CONV_2D", inputs, w.activation(type, (*slid, filters * groups)), "Conv2D", **options)


def depthwise(w):
    (image, window, slid, options), type = _slide(w), _type(w)
    depth, times = w.between(1, 9), w.choose(1, 1, 2, 3)
    source = w.input(type, (*image, depth))
    inputs = _weighted(w, source, type, (1, *window, depth * times), 3, narrow=False)
    result = w.activation(type, (*slid, depth * times))
    w.layer(
        "DEPTHWISE_CONV_2D", inputs, result, "DepthwiseConv2D", depthMultiplier=times, **options
    )


def transposed_convolution(w):
    (image, window, slid, options), type = _slide(w, dilates=False), _type(w)
    depth, filters = w.shape(2)
    source = w.input(type, (*slid, depth))
    _, weights, *bias = _weighted(w, source, type, (filters, *window, depth), 0, False, kind="int8")
    inputs = [w.integers([*image, filters]), weights, source, *bias]
    w.layer(
        "TRANSPOSE_CONV", inputs, w.activation(type, (*image, filters)), "TransposeConv", **options
    )


def dense(w):
    type, shape, units = (
        _type(w),
        (*w.shape(w.between(1, 2), 3), w.between(1, 40)),
        w.between(1, 12),
    )
    more = w.choose(
        {"kind": "int8"}, {"per_channel": False}, {"per_channel": False, "kind": "int8", "zero": 9}
    )
    inputs, keeps = (
        _weighted(w, w.input(type, shape), type, (units, shape[-1]), **more),
        w.choose(0, 1),
    )
    result = w.activation(type, (*shape[:-1], units) if keeps else (prod(shape[:-1]), units))
    w.layer("FULLY_CONNECTED", inputs, result, "FullyConnected", keepNumDims=keeps, **_fused(w))


def dense_of_two_activations(w):
    rows, depth, units = w.shape(3, 9)
    inputs = [w.input("int8", (rows, depth)), w.input("int8", (units, depth)), -1]
    result = w.activation("int8", (rows, units), 0.4)
    w.layer("FULLY_CONNECTED", inputs, result, "FullyConnected", **_fused(w))


def dense_with_weights_to_quantize(w):
    """As models that were trained with quantisation can have them."""
    rows, depth, units = w.shape(3, 9)
    stored = w.constant("float32", (units, depth))
    weights = w.layer("QUANTIZE", [stored], w.tensor("int8", (units, depth), w.scale(0.03)))
    inputs = [w.input("int8", (rows, depth)), weights, -1]
    w.layer("FULLY_CONNECTED", inputs, w.activation("int8", (rows, units), 0.3), "FullyConnected")


def _broadcastable(w, shape):
    return tuple(w.choose(size, size, 1) for size in shape)[w.between(0, len(shape)) // 2 :]


def matrix_product(w):
    type, (rows, depth, columns), batches = _type(w), w.shape(3, 7), w.shape(w.between(0, 3), 3)
    left, right, flips = _broadcastable(w, batches), _broadcastable(w, batches), w.shape(2, 2)
    first = w.input(type, (*left, *((rows, depth), (depth, rows))[flips[0] - 1]))
    second = w.choose(w.input, w.constant)(
        type, (*right, *((depth, columns), (columns, depth))[flips[1] - 1])
    )
    result = w.activation(type, (*np.broadcast_shapes(left, right), rows, columns), 0.4)
    w.layer(
        "BATCH_MATMUL", [first, second], result, "BatchMatMul", adjX=flips[0] > 1, adjY=flips[1] > 1
    )


def lstm(w, outer=None):
    type, (depth, units), by_time = _type(w), w.shape(2, 10), w.choose(0, 1)
    outer = outer or w.shape(2, 3)
    source, result = (
        w.input(type, (*outer, depth), 0.03),
        w.activation(type, (*outer, units), 0.008),
    )
    weights = [w.weights((units, n), per_channel=False) for n in [depth] * 4 + [units] * 4]
    biases = [
        w.bias("int32" if type == "int8" else "int64", source, each, units) for each in weights[:4]
    ]
    hidden = w.like(result, (outer[by_time], units), state=True)
    cell = w.tensor("int16", (outer[by_time], units), 2.0 ** w.values.randint(-15, -9), state=True)
    inputs = [source, *weights, -1, -1, -1, *biases, -1, -1, hidden, cell, -1, -1, -1, -1]
    options = {
        "fusedActivationFunction": TANH,
        "timeMajor": by_time,
        "cellClip": w.choose(0, 0.7, 10),
    }
    w.layer("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, result, "UnidirectionalSequenceLSTM", **options)


def svdf(w):
    (batches, rank), (depth, units, length), type = w.shape(2, 2), w.shape(3, 6), _type(w)
    source, features = (
        w.input("int8", (batches, depth)),
        w.weights((units * rank, depth), per_channel=False),
    )
    shape = units * rank, length
    times = w.tensor(
        type, shape, w.scale(1 / np.iinfo(type).max), values=noise(w.values, type, shape, 0.3)
    )
    history = w.activation(type, (batches, prod(shape)), 0.1, state=True)
    inputs = [source, features, times, w.bias("int32", history, times, units), history]
    w.layer(
        "SVDF",
        inputs,
        w.activation("int8", (batches, units)),
        "SVDF",
        rank=rank,
        fusedActivationFunction=RELU,
    )


def pool(w):
    image, window, slid, options = _slide(w, dilates=False)
    source = w.input(_type(w), (*image, depth := w.between(1, 5)))
    options |= {"filterHeight": window[0], "filterWidth": window[1]}
    kind = w.choose("AVERAGE_POOL_2D", "MAX_POOL_2D")
    w.layer(kind, [source], w.like(source, (*slid, depth)), "Pool2D", **options)


def resize(w):
    kind, table, type = w.choose(
        ("RESIZE_BILINEAR", "ResizeBilinear", "int8"),
        ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", w.choose("int8", "int16", "float32")),
    )
    shape, size = (w.between(1, 2), *w.shape(2, 7), w.between(1, 3)), w.shape(2, 13)
    source = w.input(type, shape)
    options = w.choose({}, {"alignCorners": True}, {"halfPixelCenters": True})
    options = {} if "Nearest" in table and "halfPixelCenters" in options else options
    w.layer(
        kind,
        [source, w.integers(size)],
        w.like(source, (shape[0], *size, shape[3])),
        table,
        **options,
    )


def _operands(w, type, second_type=None):
    whole = w.shape(w.between(1, 4))
    shapes = w.choose((whole, whole), (_broadcastable(w, whole), _broadcastable(w, whole)))
    second = w.choose(w.input, w.constant)(second_type or type, shapes[1], 0.02)
    return [w.input(type, shapes[0]), second], np.broadcast_shapes(*shapes)


def arithmetic(w):
    type, table = _type(w), w.choose("Add", "Sub", "Mul")
    inputs, shape = _operands(w, type)
    w.layer(table.upper(), inputs, w.activation(type, shape, 0.06), table, **_fused(w))


def squared_difference(w):
    inputs, shape = _operands(w, type := _type(w))
    w.layer("SQUARED_DIFFERENCE", inputs, w.activation(type, shape, 0.3))


def extreme(w):
    inputs, shape = _operands(w, _type(w))
    w.layer(w.choose("MAXIMUM", "MINIMUM"), inputs, w.like(inputs[0], shape))


def prelu(w):
    type, shape = _type(w), w.shape(4)
    inputs = [w.input(type, shape), w.constant("int8", _broadcastable(w, shape), 0.01)]
    w.layer("PRELU", inputs, w.activation(type, shape))


def _unary(w, kind, type, result, table=None, **options):
    about = 0.04 * 2 ** w.values.uniform(-3, 2.5)
    w.layer(kind, [w.input(type, (2, 300), about)], result(about), table, **options)


def activation(w):
    kind = w.choose("RELU", "RELU6", "LEAKY_RELU", "LEAKY_RELU", "HARD_SWISH", "HARD_SWISH")
    type = "int8" if kind == "HARD_SWISH" else _type(w)
    options = (
        {"table": "LeakyRelu", "alpha": w.values.uniform(-0.3, 1.2)} if "LEAKY" in kind else {}
    )
    _unary(w, kind, type, lambda about: w.activation(type, (2, 300), about), **options)


def sigmoid(w):
    kind, type = w.choose("LOGISTIC", "TANH"), _type(w)
    output = (2**-15, 0) if type == "int16" else (2**-7, 0) if kind == "TANH" else (2**-8, -128)
    if type == "int16" and w.between(0, 2) == 0:
        source = w.as_input(w.tensor(type, (2, 300), 2.0 ** w.values.randint(-13, -9)))
        w.layer(kind, [source], w.tensor(type, (2, 300), *output))
    else:
        _unary(w, kind, type, lambda _: w.tensor(type, (2, 300), *output))


def conversion(w):
    pairs = (
        "int8 int8,int8 uint8,uint8 int8,int8 int16,int16 int8,int16 int16,int8 int32,int16 int32"
    )
    pairs += ",int32 int8,int32 int16,float32 int8,float32 int16"
    pairs += ",int8 float32,int16 float32,uint8 float32"
    source, result = w.choose(*pairs.split(",")).split()
    kind = "DEQUANTIZE" if result == "float32" else "QUANTIZE"
    _unary(w, kind, source, lambda about: w.activation(result, (2, 300), about))


def softmax(w):
    shape, options = (*w.shape(w.between(0, 2), 3), w.between(1, 40)), {"beta": w.choose(1, 1, 0.4)}
    kind, type, output = w.choose(
        ("SOFTMAX", "int8", ("int8", shape, 2**-8, -128)),
        ("SOFTMAX", "int8", ("int16", shape, 2**-16, -32768)),
        ("SOFTMAX", "int16", ("int16", shape, 2**-15)),
        ("LOG_SOFTMAX", "int8", ("int8", shape, 2**-4, 127)),
    )
    source = w.input(type, shape, 0.05 * 2 ** w.values.uniform(-4, 3))
    w.layer(
        kind,
        [source],
        w.tensor(*output),
        *["Softmax"] * (kind == "SOFTMAX"),
        **options if kind == "SOFTMAX" else {},
    )


def float_tail(w):
    shape, kind = (
        (w.between(20, 40), w.between(1, 12)),
        w.choose("SOFTMAX", "LOG_SOFTMAX", "LOGISTIC"),
    )
    logits = w.layer(
        "DEQUANTIZE", [w.input("int8", shape, w.choose(0.02, 0.2, 0.6))], w.tensor("float32", shape)
    )
    options = {"table": "Softmax", "beta": w.choose(1, 0.7)} if kind == "SOFTMAX" else {}
    w.layer(kind, [logits], w.tensor("float32", shape), **options)


def reduction(w):
    kind, shape, keeps = (
        w.choose("MEAN", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"),
        w.shape(w.between(2, 4)),
        w.choose(0, 1),
    )
    axes = [w.between(-len(shape), len(shape) - 1) for _ in range(w.between(1, 2))]
    reduced = (
        np.zeros(shape).sum(tuple({axis % len(shape) for axis in axes}), keepdims=bool(keeps)).shape
    )
    source = w.input(type := "int8" if "REDUCE" in kind else _type(w), shape)
    result = w.like(source, reduced) if "REDUCE" in kind else w.activation(type, reduced)
    w.layer(kind, [source, w.integers(axes)], result, "Reducer", keepDims=keeps)


def position(w):
    shape, table = w.shape(w.between(2, 4)), w.choose("ArgMax", "ArgMin")
    axis = w.between(-len(shape), len(shape) - 1)
    inputs = [w.input(w.choose("int8", "float32"), shape), w.integers(axis)]
    result = w.tensor("int32", np.zeros(shape).argmax(axis).shape)
    w.layer(f"ARG_{table[3:].upper()}", inputs, result, table, outputType=2)


def _source(w, rank=None, types=("int8", "int8", "int16", "float32")):
    shape = w.shape(rank or w.between(1, 4))
    return w.input(w.choose(*types), shape), shape


def reshape(w):
    source, shape = _source(w)
    wider = w.like(source, (*shape[:1], 1, *shape[1:]))
    w.layer("EXPAND_DIMS", [source, w.integers(1)], wider)
    narrower = w.layer("SQUEEZE", [wider], w.like(source), "Squeeze", squeezeDims=[1])
    w.layer("RESHAPE", [narrower, w.integers([-1])], w.like(source, (prod(shape),)))


def transpose(w):
    source, shape = _source(w, w.between(2, 5))
    order = w.shapes.permutation(len(shape))
    w.layer("TRANSPOSE", [source, w.integers(order)], w.like(source, np.array(shape)[order]))


def plain_slice(w):
    source, shape = _source(w)
    starts = [w.between(0, size - 1) for size in shape]
    sizes = [w.between(1, size - start) for size, start in zip(shape, starts, strict=True)]
    stated = [
        -1 if sum(ends) == size else ends[1]
        for size, *ends in zip(shape, starts, sizes, strict=True)
    ]
    w.layer("SLICE", [source, w.integers(starts), w.integers(stated)], w.like(source, sizes))


def strided_slice(w):
    source, shape = _source(w)
    begin, end, shrink = (w.between(0, 2 ** len(shape) - 1) & w.between(0, 15) for _ in range(3))
    begin &= ~shrink
    entries, index = [], []
    for axis, size in enumerate(shape):
        while True:
            start, stop = w.between(-size, size - 1), w.between(-size - 1, size + 1)
            step = 1 if shrink >> axis & 1 else w.choose(1, 1, 2, -1, -2)
            chosen = slice(
                None if begin >> axis & 1 else start, None if end >> axis & 1 else stop, step
            )
            if range(size)[chosen]:
                break
        entries.append((start, stop, step))
        index.append(start if shrink >> axis & 1 else chosen)
    inputs = [source, *map(w.integers, np.transpose(entries))]
    result = w.like(source, np.zeros(shape)[tuple(index)].shape)
    w.layer(
        "STRIDED_SLICE",
        inputs,
        result,
        "StridedSlice",
        beginMask=begin,
        endMask=end,
        shrinkAxisMask=shrink,
    )


def _resized(shape, axis, size):
    return (*shape[: axis % len(shape)], *size, *shape[axis % len(shape) + 1 :])


def split(w):
    shape, count, kind = (
        w.shape(w.between(2, 4)),
        w.between(1, 3),
        w.choose("SPLIT", "SPLIT_V", "UNPACK"),
    )
    axis = w.between(-len(shape), len(shape) - 1)
    sizes = {
        "SPLIT": [shape[axis]] * count,
        "SPLIT_V": list(w.shape(count)),
        "UNPACK": [1] * count,
    }[kind]
    source = w.input(w.choose("int8", "float32"), _resized(shape, axis, [sum(sizes)]))
    parts = [w.like(source, _resized(shape, axis, [size] * (kind != "UNPACK"))) for size in sizes]
    if kind == "UNPACK":
        w.layer(kind, [source], parts, "Unpack", num=count, axis=axis)
    elif kind == "SPLIT":
        w.layer(kind, [w.integers(axis), source], parts, "Split", numSplits=count)
    else:
        inputs = [source, w.integers([-1, *sizes[1:]]), w.integers(axis)]
        w.layer(kind, inputs, parts, "SplitV", numSplits=count)


def join(w):
    (first, shape), count = _source(w, w.between(1, 3)), w.between(0, 2)
    axis = w.between(-len(shape), len(shape) - 1)
    if w.choose(True, False):
        inputs = [first, *(w.as_input(w.like(first)) for _ in range(count))]
        result = w.like(first, np.stack([np.zeros(shape)] * (count + 1), axis).shape)
        w.layer("PACK", inputs, result, "Pack", valuesCount=count + 1, axis=axis)
        return
    sizes = w.shape(count)
    inputs = [first, *(w.as_input(w.like(first, _resized(shape, axis, [size]))) for size in sizes)]
    result = w.like(first, _resized(shape, axis, [shape[axis] + sum(sizes)]))
    w.layer("CONCATENATION", inputs, result, "Concatenation", axis=axis)


def pad(w):
    kind = w.choose("PAD", "PADV2", "MIRROR_PAD")
    source, shape = _source(
        w, types=("int8", "float32") if "MIRROR" in kind else ("int8", "int16", "float32")
    )
    pairs = [
        [w.between(0, min(2, size - 1) if "MIRROR" in kind else 2) for _ in "ab"] for size in shape
    ]
    inputs = [
        source,
        w.integers(pairs),
        *([w.like(source, (), values=-7)] if kind == "PADV2" else []),
    ]
    options = {"table": "MirrorPad", "mode": w.choose(0, 1)} if "MIRROR" in kind else {}
    w.layer(kind, inputs, w.like(source, np.add(shape, np.sum(pairs, 1))), **options)


def blocks(w):
    (batches, height, width, depth), side = w.shape(4, 3), w.between(2, 3)
    wide, deep = (
        (batches, height * side, width * side, depth),
        (batches, height, width, depth * side**2),
    )
    source = w.input("int8", wide)
    middle = w.layer(
        "SPACE_TO_DEPTH", [source], w.like(source, deep), "SpaceToDepth", blockSize=side
    )
    w.layer("REVERSE_V2", [middle, w.integers([w.between(0, 3)])], turned := w.like(middle))
    w.layer("DEPTH_TO_SPACE", [turned], w.like(source), "DepthToSpace", blockSize=side)


def batches(w):
    """The pair of layers that converters put around a dilated convolution."""
    (count, depth), sides, sizes = w.shape(2, 2), w.shape(2, 3), np.add(w.shape(2, 3), 2)
    margins = [[w.between(0, 1), w.between(0, 1)] for _ in sides]
    # The reference pads with whatever its memory holds, which is 0, in place of the zero point.
    source = w.as_input(w.tensor("int8", (count, *(sizes * sides - np.sum(margins, 1)), depth), 1))
    many = w.like(source, (count * prod(sides), *sizes, depth))
    w.layer("SPACE_TO_BATCH_ND", [source, w.integers(sides), w.integers(margins)], many)
    crops = [[w.between(0, 1), w.between(0, 1)] for _ in sides]
    result = w.like(source, (count, *(sizes * sides - np.sum(crops, 1)), depth))
    w.layer("BATCH_TO_SPACE_ND", [many, w.integers(sides), w.integers(crops)], result)


def gather(w):
    source, shape = _source(w, types=("int8", "float32"))
    axis = w.between(0, len(shape) - 1)
    indices = w.shapes.randint(0, shape[axis], w.shape(w.between(1, 2), 2))
    result = w.like(source, np.zeros(shape).take(indices, axis).shape)
    w.layer("GATHER", [source, w.integers(indices)], result, "Gather", axis=axis)


def broadcast(w):
    shape = w.shape(w.between(1, 4))
    source = w.input("int8", _broadcastable(w, shape))
    w.layer("BROADCAST_TO", [source, w.integers(shape)], w.like(source, shape))


def stream(w):
    """A variable that holds the last few inputs. Start-up code gives some a first value."""
    length, depth, main = w.between(1, 4), w.between(1, 5), w.graph
    name = {"table": "VarHandle", "sharedName": f"v{len(main.operators)}", "container": ""}
    source = w.input("int8", (1, 1, depth))
    if w.choose(True, False):
        stated = main.tensors[source].quantization
        w.graph = w.subgraph()
        handle, shape = (
            w.layer("VAR_HANDLE", [], w.tensor("resource", ()), **name),
            (1, length, depth),
        )
        first = w.tensor(
            "int8", shape, stated.scale, stated.zeroPoint, values=noise(w.values, "int8", shape)
        )
        w.layer("ASSIGN_VARIABLE", [handle, first], [])
        w.graph = main
        w.layer("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=len(w.model.subgraphs) - 1)
    handle = w.layer("VAR_HANDLE", [], w.tensor("resource", ()), **name)
    old = w.layer("READ_VARIABLE", [handle], w.like(source, (1, length, depth)))
    both = w.layer(
        "CONCATENATION",
        [old, source],
        w.like(source, (1, length + 1, depth)),
        "Concatenation",
        axis=1,
    )
    new = w.layer("SLICE", [both, w.integers([0, 1, 0]), w.integers([-1] * 3)], w.like(old))
    w.layer("ASSIGN_VARIABLE", [handle, new], [])
    w.layer("RELU", [both], w.like(both))


FAMILIES = {
    "weighted": (
        convolution,
        depthwise,
        transposed_convolution,
        dense,
        dense_of_two_activations,
        dense_with_weights_to_quantize,
        matrix_product,
    ),
    "stateful": (lstm, svdf, stream),
    "elementwise": (
        arithmetic,
        arithmetic,
        squared_difference,
        extreme,
        prelu,
        activation,
        sigmoid,
        conversion,
    ),
    "gathering": (pool, resize, softmax, float_tail, reduction, position),
    "moves": (
        reshape,
        transpose,
        plain_slice,
        strided_slice,
        split,
        join,
        pad,
        blocks,
        batches,
        gather,
        broadcast,
    ),
}
EVERY_CASE = [case for family in FAMILIES.values() for case in family]


def model_of(cases, repeats, path, seed=0, training=0):
    w = Writer(seed, training)
    for _ in range(repeats):
        for case in cases:
            case(w)
    return w.save(path)
