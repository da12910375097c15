"""Small models for tests of all that surrounds the compiler."""

import numpy as np

from tests.network import writer
from tests.network.writer import RELU, SAME, VALID, Writer

STEP = {"strideH": 1, "strideW": 1}


def classifier(path, training=0, filters=4, activation=RELU):
    """1x6x6x2 to 1x3, through a convolution, a pooling and a dense layer."""
    w = Writer(0, training)
    image = w.input("int8", (1, 6, 6, 2))
    weights = w.weights((filters, 3, 3, 2))
    features = w.layer(
        "CONV_2D",
        [image, weights, w.bias("int32", image, weights, filters)],
        w.activation("int8", (1, 6, 6, filters)),
        "Conv2D",
        padding=SAME,
        fusedActivationFunction=activation,
        **STEP,
    )
    pooled = w.layer(
        "MAX_POOL_2D",
        [features],
        w.like(features, (1, 3, 3, filters)),
        "Pool2D",
        padding=VALID,
        **dict.fromkeys(("strideH", "strideW", "filterHeight", "filterWidth"), 2),
    )
    flat = w.layer("RESHAPE", [pooled, w.integers([1, -1])], w.like(pooled, (1, 9 * filters)))
    weights = w.weights((3, 9 * filters))
    inputs = [flat, weights, w.bias("int32", flat, weights, 3)]
    w.layer("FULLY_CONNECTED", inputs, w.activation("int8", (1, 3), 0.1), "FullyConnected")
    return w.save(path)


def transposition(path):
    """A model with no constants at all."""
    w = Writer()
    source = w.input("float32", (2, 3))
    w.layer("TRANSPOSE", [source, w.integers([1, 0])], w.like(source, (3, 2)))
    return w.save(path)


def stacked(runs):
    """From the arrays of each run to an array of rows for each input or output."""
    return [np.stack(column) for column in zip(*runs, strict=True)]


def program(path, start="m_init(&state, &arena)", before=""):
    """A main.c for a model of one int8 input and output, and the line that it must print."""
    (inputs,) = samples = writer.samples(path, 1)
    main = f"""
#include <stdio.h>
#include <string.h>
#include "m.h"
static m_state state;
static m_arena arena;
static const int8_t input[] = {{{", ".join(map(str, inputs[0].flat))}}};
int main(void)
{{
    {before}
    const paramgen_status status = {start};
    if (status) return printf("status %d\\n", status), 0;
    memcpy(m_input0(&state), input, sizeof input);
    if (m_run(&state)) return 1;
    for (int i = 0; i < M_OUTPUT0_SIZE; i++) printf("%d ", m_output0(&state)[i]);
    return puts(""), 0;
}}
"""
    return main, "".join(f"{n} " for n in writer.reference(path, samples)[0][0].flat) + "\n"
