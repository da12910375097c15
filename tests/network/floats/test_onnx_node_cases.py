"""The onnx package's own test case for each operator gives its values, or a refusal."""

import pkgutil
import re
import warnings
from collections import defaultdict
from importlib import import_module

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from paramgen import Error
from paramgen.network.onnx.nodes import NODES
from tests.network.floats.running import compiled, misses, run_model

PACKAGE = "onnx.backend.test.case.node"
# Most of the cases of Cast are for types that no model can have here.
STEMS = {kind.lower() for kind in NODES} - {"cast", "castlike"} | {"batchnorm", "instancenorm"}
# What a case may be refused for. Any other refusal is a fault.
REASONS = """with float32 inputs|float32 outputs|as float32|no dtype here|use float32
|one constant scale|training mode|select_last_index|return_indices|1 or 2 can run|peepholes
|only nearest or linear|shorter than its input|batch axes|cuts off a whole axis|cannot be float32
|ParseData type mismatch"""
# The error that is allowed, where the package gives only four digits or rounds halves to even.
LOOSE = {"test_averagepool_2d_ceil_last_window_starts_on_pad": 1e-4, "test_quantizelinear": 1}


def published_cases():
    package = import_module(PACKAGE)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for module in pkgutil.iter_modules(package.__path__):
            if module.name.replace("_", "") in STEMS:
                import_module(f"{PACKAGE}.{module.name}")
    return [
        case
        for case in package._NodeTestCases
        if len(case.model.graph.node) == 1
        and case.model.graph.node[0].op_type in NODES
        and case.model.opset_import[0].version >= 7
        and all(value.type.HasField("tensor_type") for value in case.model.graph.input)
        and np.size(case.data_sets[0][0][0])
    ]


def prepared(case):
    """The model with only its first input left to be computed, that input, and the outputs."""
    model, (inputs, outputs) = compose.add_prefix(case.model, f"{case.name}/"), case.data_sets[0]
    inputs, outputs = (
        [numpy_helper.to_array(a) if isinstance(a, onnx.TensorProto) else np.array(a) for a in side]
        for side in (inputs, outputs)
    )
    graph = model.graph
    for value, elements in list(zip(graph.input, inputs, strict=True))[1:]:
        graph.initializer.append(numpy_helper.from_array(elements, value.name))
    del graph.input[1:]
    if graph.node[0].op_type == "LayerNormalization":  # The others are only for training.
        del graph.output[1:], outputs[1:]
    for value in graph.output:
        if value.type.tensor_type.elem_type == onnx.TensorProto.BOOL:
            graph.node.append(helper.make_node("Cast", [value.name], [f"{value.name}!"], to=1))
            value.name += "!"
    return model, inputs[:1], [a.astype("f4") if a.dtype == bool else a for a in outputs]


def test_no_published_case_gives_a_wrong_value(tmp_path):
    by_opset, refused = defaultdict(list), {}
    for case in published_cases():
        model, inputs, outputs = prepared(case)
        onnx.save(model, tmp_path / "one.onnx")
        try:
            compiled(tmp_path / "one.onnx")
            by_opset[model.opset_import[0].version].append((model, inputs, outputs))
        except Error as error:
            refused[case.name] = error.message
    wrong, passed = [], set()
    for accepted in by_opset.values():
        whole, inputs, outputs = accepted[0]
        for model, more_inputs, more_outputs in accepted[1:]:
            whole.graph.MergeFrom(model.graph)
            inputs, outputs = inputs + more_inputs, outputs + more_outputs
        onnx.save(whole, tmp_path / "m.onnx")
        names = [output.name for output in whole.graph.output]
        steps = {name: LOOSE[case] / 3 for name in names for case in LOOSE if name.startswith(case)}
        found = run_model(tmp_path / "m.onnx", tmp_path, [inputs])
        wrong += misses([outputs], found, names, steps)
        passed |= {node.op_type for node in whole.graph.node}
    assert not wrong, "\n".join(wrong)
    reasons = re.compile(REASONS.replace("\n", ""))
    assert not {name: why for name, why in refused.items() if not reasons.search(why)}
    assert len(passed) > 0.85 * len(NODES) and sum(map(len, by_opset.values())) > 400
