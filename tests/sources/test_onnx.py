import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from paramgen import sources
from paramgen.core import arrays
from paramgen.core.errors import Error
from paramgen.transforms.convert import real_values
from tests.support.model_files import assert_holds, content, read, source, write_onnx
from tests.support.reading import refusal

TYPES = [name for name in TensorProto.DataType.keys()[1:27] if name != "STRING"]


@pytest.fixture
def model(tmp_path):
    def write_and_read(arrays, *nodes):
        write_onnx(tmp_path / "m.onnx", arrays, nodes)
        return read(tmp_path / "m.onnx")

    return write_and_read


def constant(name, value):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value))


@pytest.mark.parametrize("count", [0, 7, 5001])
@pytest.mark.parametrize("kind", TYPES)
def test_typed_fields_give_the_same_bytes_as_raw_data(tmp_path, kind, count):
    code = TensorProto.DataType.Value(kind)
    values = np.resize([1, -2, 1, 4, 2], count)
    values = abs(values) if "E8M0" in kind else values
    values = values.astype(helper.tensor_dtype_to_np_dtype(code))
    raw = numpy_helper.from_array(values, "t")
    for proto in (raw, helper.make_tensor("t", code, [count], values)):
        onnx.save_tensor(proto, tmp_path / "t.pb")
        tensor = read(tmp_path / "t.pb")["t"]
        assert (tensor.shape, content(tensor)) == ((count,), raw.raw_data)
        named = tensor.layout.name if tensor.layout else tensor.dtype.name
        assert values.dtype.name.startswith(named)


def test_a_signalling_nan_in_float_data_keeps_its_bits(tmp_path):
    header = TensorProto(name="t", data_type=TensorProto.FLOAT, dims=[1]).SerializeToString()
    (tmp_path / "t.pb").write_bytes(header + b"\x22\x04\x01\x00\x80\x7f")
    assert content(read(tmp_path / "t.pb")["t"]) == b"\x01\x00\x80\x7f"


@pytest.mark.parametrize("field", ["float_data", "int32_data"])
def test_too_few_elements_are_an_error(tmp_path, field):
    code = TensorProto.FLOAT if field == "float_data" else TensorProto.INT32
    proto = TensorProto(name="t", data_type=code, dims=[1 << 40], **{field: [1]})
    onnx.save_tensor(proto, tmp_path / "t.pb")
    with pytest.raises(Error, match=r"'t' in t\.pb holds 4 bytes"):
        read(tmp_path / "t.pb")


def test_constant_nodes_and_subgraphs_are_found(model):
    big = np.arange(999, dtype="f4")
    branches = {
        key: helper.make_graph([constant("w", big + place)], key, [], [])
        for place, key in enumerate(["else_branch", "then_branch"])
    }
    tensors = model(
        {},
        helper.make_node("If", ["x"], ["y"], **branches),
        helper.make_node("Constant", [], ["ints"], value_ints=range(-1, 2000)),
        helper.make_node("Constant", [], ["float"], value_float=0.5),
        helper.make_node("Constant", [], ["text"], value_string="cat"),
    )
    assert_holds(tensors["w"], big)
    assert_holds(tensors["w_1"], big + 1)
    assert_holds(tensors["ints"], np.arange(-1, 2000, dtype="i8"))
    assert_holds(tensors["float"], np.array(0.5, "f4"))
    assert "text" in refusal(tensors["text"])


def test_sparse_and_string_initializers_are_refused_by_name(tmp_path):
    values = numpy_helper.from_array(np.float32([1]), "sparse")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([1])), [4])
    text = helper.make_tensor("string", TensorProto.STRING, [1], [b"a"])
    graph = helper.make_graph([], "g", [], [], [text], sparse_initializer=[sparse])
    onnx.save(helper.make_model(graph), tmp_path / "m.onnx")
    tensors = read(tmp_path / "m.onnx")
    assert all(name in refusal(tensors[name]) for name in ("sparse", "string"))


def test_external_data_is_read_and_is_an_input(tmp_path):
    values = {"a": np.arange(500, dtype="f4"), "b": np.arange(600, dtype="i4")}
    write_onnx(tmp_path / "m.onnx", values, save_as_external_data=True, location="w.data")
    file = source(tmp_path / "m.onnx")
    for tensor in sources.read(file):
        assert_holds(tensor, values[tensor.name])
    assert list(file.inputs.used) == ["m.onnx", "w.data"]


@pytest.mark.parametrize("location", ["../w.data", "/w.data", "a/../../w.data", "C:\\w.data"])
def test_external_data_outside_the_folder_is_refused(tmp_path, location):
    entry = {"key": "location", "value": location}
    proto = TensorProto(data_type=1, dims=[1], data_location="EXTERNAL", external_data=[entry])
    (tmp_path / "t.pb").write_bytes(proto.SerializeToString())
    with pytest.raises(Error, match="outside its folder"):
        read(tmp_path / "t.pb")


@pytest.mark.parametrize(
    ("scales", "stated"),
    [
        ((), {}),
        ((6,), {}),
        ((4,), {"axis": 0}),
        ((5,), {"axis": -1}),
        ((4, 2, 5), {"axis": 1, "block_size": 3}),
        ((4, 2, 5), {"axis": 1, "block_size": 4}),
        ((4, 6, 3), {"axis": 2, "block_size": 2}),
    ],
)
def test_qdq_weights_have_the_real_values_of_the_reference(model, scales, stated):
    rng = np.random.default_rng(0)
    values = {
        "w": rng.integers(-128, 128, (4, 6, 5)).astype("i1"),
        "s": np.asarray(rng.uniform(0.1, 2, scales), "f4"),
        "z": np.asarray(rng.integers(-9, 9, scales), "i1"),
    }
    node = helper.make_node("DequantizeLinear", ["w", "s", "z"], ["y"], **stated)
    (expected,) = ReferenceEvaluator(node).run(None, values)
    found = arrays.load(real_values(model(values, node)["w"]))
    assert (found.astype("f4") == expected).all()


def test_a_qlinearconv_scales_its_weights_and_its_bias(model):
    values = {
        "xs": np.array(0.5, "f4"),
        "w": np.ones((2, 1, 1, 1), "i1"),
        "ws": np.float32([2, 8]),
        "wz": np.int8([0, 1]),
        "b": np.int32([3, 4]),
    }
    inputs = ["x", "xs", "xz", "w", "ws", "wz", "ys", "yz", "b"]
    tensors = model(values, helper.make_node("QLinearConv", inputs, ["y"]))
    assert [part.name for part in tensors["w"].parts.values()] == ["ws", "wz"]
    assert_holds(tensors["w"].parts["zero_point"], np.int32([0, 1]))
    assert_holds(tensors["b"].parts["scale"], np.float32([1, 4]))
    assert tensors["w"].axis == tensors["b"].axis == 0


@pytest.mark.parametrize(
    ("uses", "words"),
    [
        ([("DequantizeLinear", "w", "computed")], "not a constant"),
        ([("MatMulInteger", "x", "w")], "not a constant"),
        ([("DequantizeLinear", "w", "s"), ("DequantizeLinear", "w", "t")], "several different"),
    ],
)
def test_weights_with_no_one_scale_are_never_converted(model, uses, words):
    nodes = [helper.make_node(kind, inputs, ["y"]) for kind, *inputs in uses]
    weights = model({"w": np.int8([1]), "s": np.float32([1]), "t": np.float32([2])}, *nodes)["w"]
    assert content(weights) == b"\1"
    with pytest.raises(Error, match=words):
        arrays.load(real_values(weights))


def test_dynamically_quantised_weights_find_their_scales_by_name(tmp_path):
    stored = {
        "w_quantized": np.uint8([[1, 2], [3, 4]]),
        "w_scale": np.float32([0.5, 2]),
        "w_zero_point": np.uint8([1, 2]),
    }
    inputs = ["x", "w_quantized", "x_zero_point", "w_zero_point"]
    write_onnx(tmp_path / "m.onnx", stored, [onnx.helper.make_node("MatMulInteger", inputs, ["y"])])
    weights = real_values(read(tmp_path / "m.onnx")["w_quantized"])
    assert arrays.load(weights).tolist() == [[0, 0], [1, 4]]


@pytest.mark.parametrize("move", ["Gather", "Reshape"])
def test_a_scale_applied_after_a_move_is_still_the_constants(model, move):
    stored = np.int8([[10, -20], [30, 40]])
    nodes = [
        helper.make_node(move, ["table", "how"], ["rows"]),
        helper.make_node("DequantizeLinear", ["rows", "s"], ["y"]),
    ]
    table = model({"table": stored, "s": np.array(0.5, "f4")}, *nodes)["table"]
    assert arrays.load(real_values(table)).tolist() == (stored / 2).tolist()
    table = model({"table": stored, "s": np.float32([0.5, 2])}, *nodes)["table"]
    with pytest.raises(Error, match="rearranges it before"):
        arrays.load(real_values(table))


def test_a_tensor_named_as_quantised_is_not_taken_for_plain_integers(model):
    found = model({"w_quantized": np.int8([1, 2]), "w_scale": np.array(0.5, "f4")})
    with pytest.raises(Error, match=r"real values .* are unknown"):
        arrays.load(real_values(found["w_quantized"]))
