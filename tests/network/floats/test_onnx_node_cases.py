"""The onnx package's own test case for each operator gives its values, or a refusal."""

import warnings
from collections import defaultdict
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from paramgen import Error
from paramgen.network.onnx.nodes import NODES
from tests.network.floats.running import compiled, misses, run_model

PACKAGE = "onnx.backend.test.case.node"
# These take a minute to make.
SLOW = ()
# Their halves are rounded away from zero, where ONNX takes the even neighbour.
ROUNDED = "test_quantizelinear"


def published_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for kind in NODES:
            stems = {kind.lower(), kind.lower().replace("reduce", "reduce_"), SPELLINGS.get(kind)}
            for module in (f"{PACKAGE}.{stem}" for stem in sorted(filter(None, stems))):
                if find_spec(module):
                    import_module(module)
    cases = import_module(PACKAGE)._NodeTestCases
    return [case for case in cases if {n.op_type for n in case.model.graph.node} <= set(NODES)]


SPELLINGS = {
    "BatchNormalization": "batchnorm",
    "InstanceNormalization": "instancenorm",
    "And": "and",
    "ReduceLogSum": "reduce_log_sum",
    "GreaterOrEqual": "greater_equal",
    "LessOrEqual": "less_equal",
}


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
    for value in graph.output:
        if value.type.tensor_type.elem_type == onnx.TensorProto.BOOL:
            graph.node.append(helper.make_node("Cast", [value.name], [f"{value.name}!"], to=1))
            value.name += "!"
    return model, inputs[:1], [a.astype("f4") if a.dtype == bool else a for a in outputs]


def test_no_published_case_gives_a_wrong_value(tmp_path):
    by_opset, refused = defaultdict(list), {}
    for case in published_cases():
        if not all(value.type.HasField("tensor_type") for value in case.model.graph.input):
            continue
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
        steps = {name: 1 / 3 for name in names if name.startswith(ROUNDED)}
        found = run_model(tmp_path / "m.onnx", tmp_path, [inputs])
        wrong += misses([outputs], found, names, steps)
        passed |= {node.op_type for node in whole.graph.node}
    import collections

    g = collections.defaultdict(list)
    for k, v in refused.items():
        g[v.split("): ")[-1][-150:]].append(k[5:])
    for k, v in g.items():
        print(k, len(v), v[:5])
    print(sum(map(len, by_opset.values())), set(NODES) - passed)
    assert not wrong, "\n".join(wrong)
