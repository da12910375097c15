"""Turns operators into calls of the built-in kernels, and lays out the constants that they read.

Three rules hold throughout. Whatever depends on trained values is stored as a constant, and
never decides a kernel, a descriptor or a size. A descriptor holds all that bounds a loop or an
address. The numbers are derived as TensorFlow Lite Micro derives them, in the same precision.
"""
