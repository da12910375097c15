"""Whole networks with random wiring, and layers that are large enough to reach every inner loop."""

import numpy as np

from tests.network.writer import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, VALID, Writer


def convolve(w, source, filters, window, stride=(1, 1), padding=SAME, dilation=(1, 1), **more):
    """A depthwise convolution if `filters` is None."""
    batches, *image, depth = w.shape_of(source)
    slid = (
        len(range(0, size - (taps - 1) * gap * padding, step))
        for size, taps, gap, step in zip(image, window, dilation, stride, strict=True)
    )
    weights = w.weights((filters, *window, depth)) if filters else w.weights((1, *window, depth), 3)
    inputs = [source, weights, w.bias("int32", source, weights, filters or depth)]
    shape, fused = (batches, *slid, filters or depth), more.get("fused", RELU)
    # Converters give a ReLU's output the whole range of int8.
    zero = -128 if fused == RELU else w.values.randint(-40, 40)
    result = w.tensor("int8", shape, w.scale(more.get("about", 0.03)), zero)
    return w.layer(
        "CONV_2D" if filters else "DEPTHWISE_CONV_2D",
        inputs,
        result,
        "Conv2D" if filters else "DepthwiseConv2D",
        padding=padding,
        strideH=stride[0],
        strideW=stride[1],
        dilationHFactor=dilation[0],
        dilationWFactor=dilation[1],
        fusedActivationFunction=fused,
        **({} if filters else {"depthMultiplier": 1}),
    )


def pad(w, source, down, across):
    pairs = [[0, 0], down, across, [0, 0]]
    shape = np.add(w.shape_of(source), np.sum(pairs, 1)).tolist()
    return w.layer("PAD", [source, w.integers(pairs)], w.like(source, shape))


def add(w, first, second):
    result = w.activation("int8", w.shape_of(first), 0.06)
    fused = w.choose(NONE, RELU)
    return w.layer("ADD", [first, second], result, "Add", fusedActivationFunction=fused)


def dense(w, source, units, about=0.05):
    rows, depth = w.shape_of(source)
    weights = w.weights((units, depth), per_channel=w.choose(True, False))
    inputs = [source, weights, w.bias("int32", source, weights, units)]
    result = w.activation("int8", (rows, units), about)
    return w.layer("FULLY_CONNECTED", inputs, result, "FullyConnected")


def random_filter(w, source, **more):
    window = w.choose((1, 1), (3, 3), (3, 3), w.shape(2, 5))
    stride, dilation = w.choose((1, 1), (1, 1), w.shape(2, 3)), w.choose((1, 1), w.shape(2, 2))
    filters = w.choose(None, None, 8, 16, w.between(1, 40))
    more["fused"] = w.choose(NONE, RELU, RELU6)
    if w.between(0, 2):
        return convolve(w, source, filters, window, stride, SAME, dilation, **more)
    reaches = ((taps - 1) * gap for taps, gap in zip(window, dilation, strict=True))
    margins = ([before := w.between(0, n + 1), max(n - before, w.between(0, 1))] for n in reaches)
    return convolve(w, pad(w, source, *margins), filters, window, stride, VALID, dilation, **more)


def large_filter(w):
    """With a small output scale, some factors are a half or more."""
    shape = w.between(1, 2), *w.shape(2, 12), w.choose(1, 3, 8, 16, 32, w.between(1, 40))
    random_filter(w, w.input("int8", shape), about=w.choose(0.03, 0.03, 0.03, 0.0002))


def pool(w, source):
    (batches, *image, depth), window, stride = w.shape_of(source), w.shape(2, 3), w.shape(2, 2)
    slid = (-(-size // step) for size, step in zip(image, stride, strict=True))
    return w.layer(
        w.choose("MAX_POOL_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D"),
        [source],
        w.like(source, (batches, *slid, depth)),
        "Pool2D",
        padding=SAME,
        strideH=stride[0],
        strideW=stride[1],
        filterHeight=window[0],
        filterWidth=window[1],
        fusedActivationFunction=w.choose(NONE, RELU6, RELU_N1_TO_1),
    )


def large_pool(w):
    pool(w, w.input("int8", (w.between(1, 2), *w.shape(2, 8), w.between(4, 20))))


def large_dense(w):
    source = w.input("int8", (w.between(1, 2), w.choose(3, 64, 256, w.between(1, 700))))
    dense(w, source, w.between(1, 40), w.choose(0.05, 0.05, 0.0001))


def large_add(w):
    first = w.input("int8", (w.between(1, 99),))
    add(w, first, w.choose(w.as_input(w.like(first)), w.input("int8", w.shape_of(first))))


def tangle(w, layers=12):
    """Layers of many kinds, each of which reads one of the last few results."""
    made = [w.input("int8", (w.between(1, 2), w.between(6, 14), w.between(6, 14), w.between(1, 8)))]
    for _ in range(layers):
        source, kind = w.choose(*made[-3:], made[-1], made[-1]), w.between(0, 9)
        batches, height, *rest = shape = w.shape_of(source)
        alike = [other for other in made if w.shape_of(other) == shape and other != source]
        if kind < 2 and alike:
            made.append(add(w, source, w.choose(*alike)))
        elif kind == 2:
            made.append(w.layer("RELU", [source], w.activation("int8", shape)))
        elif kind == 3 and height > 1:
            inputs = [source, w.integers([0, 1, 0, 0]), w.integers([-1] * 4)]
            rows = w.layer("SLICE", inputs, w.like(source, (batches, height - 1, *rest)))
            inputs = [rows, w.as_input(w.like(source, (batches, 1, *rest)))]
            made.append(w.layer("CONCATENATION", inputs, w.like(source), "Concatenation", axis=1))
        elif kind == 4:
            made.append(pool(w, source))
        elif kind == 5:
            inputs = [source, w.constant("int8", shape[3:], 0.01)]
            made.append(w.layer("MUL", inputs, w.activation("int8", shape), "Mul"))
        else:
            made.append(random_filter(w, source))


def classifier(path):
    """A small network of the usual layers, whose costs the tests hold."""
    w = Writer()
    image = convolve(w, w.input("int8", (1, 32, 32, 3)), 16, (3, 3), (2, 2))
    image = add(w, image, convolve(w, image, 16, (3, 3)))
    image = convolve(w, convolve(w, image, None, (3, 3)), 48, (1, 1))
    image = convolve(w, pad(w, image, [2, 2], [2, 2]), None, (5, 5), (2, 2), VALID)
    image = convolve(w, image, 16, (1, 1))
    dense(w, w.layer("RESHAPE", [image, w.integers([1, 1024])], w.like(image, (1, 1024))), 32)
    return w.save(path)
