"""The stated limits on a model that runs."""

LAYERS = 20_000
OPERANDS = 200_000  # the inputs and outputs of all layers together
PORTS = 1_000  # the model's inputs, and likewise its outputs
CALLS = 100_000
FIELDS = 1_000_000  # the numbers in all calls' descriptors together
# Any one tensor, the arena, the state, and the constants of one type. Kernels keep offsets in
# 28 bits, and compute indices in 32.
BYTES = 1 << 28
FOLDED_BYTES = 64 << 20  # all the constants that are computed at build time
WINDOW = 1 << 15  # a stride, a dilation, a padding, or the height or width that a window covers
RESIZED = 1 << 13  # the height or width of a resized image
