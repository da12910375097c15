"""From a model file to the calls and constants of a C function. `compiler` is the entry point.

Each stage gives frozen records to the next:

    tflite      reads a file into a `graph.Graph`, and changes nothing.
    simplify    works out every shape, and folds what is constant.
    fusion      folds padding into convolutions.
    order       puts the layers in their one order.
    lowering    turns each operator into `program.Call`s of the C functions in `kernels`.
    overlap     lets outputs grow over inputs.
    arena       gives each buffer its offset.

`operators` is the table of all that can run. The emitters print the resulting `program.Program`.
"""
