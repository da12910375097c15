"""Turns operators into calls of the built-in kernels, and lays out the constants that they read.

Three rules hold throughout. Whatever depends on trained values is stored as a constant, and
never decides a kernel, a descriptor or a size. A descriptor holds all that bounds a loop or an
address. Ratios of scales are worked out in double precision, as TensorFlow Lite Micro does it.
"""
