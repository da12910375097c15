"""The models and inputs whose outputs from TensorFlow Lite Micro are in `tflm_outputs.json`.

To record them again, run `python -m tests.kernel_constants.cases CORPUS`.
"""

import json
import sys
import zlib
from pathlib import Path

import numpy as np

from tests.kernel_constants.models import NONE, RELU, RELU6, RELU_N1_TO_1, VALID, Model, noise

RECORD = Path(__file__).with_name("tflm_outputs.json")
PRECISIONS = {
    "int8": {},
    "int4": {"weights": "int4"},
    "16x8": {"type": "int16", "bias": "int64"},
}


def every_layer():
    """A model of independent layers, and a name for each."""
    model, names = Model(), []

    def case(name, layer, *arguments, **named):
        names.append(name)
        getattr(model, layer)(*arguments, **named)

    image = 1, 9, 8, 6
    for precision, typed in PRECISIONS.items():
        for name, filter in ("conv", (5, 3, 4, 6)), ("depthwise", (1, 3, 4, 12)):
            for variant, named in {
                "same": {},
                "strided": {"stride": (2, 3), "function": RELU6},
                "valid": {"padding": VALID, "stride": (3, 1), "function": RELU},
                "dilated": {"dilation": (3, 2), "function": RELU_N1_TO_1},
                "per tensor": {"per_channel": False},
                "no bias": {"bias": None},
            }.items():
                named = typed | named | {"depthwise": name == "depthwise"}
                case(f"{precision} {name} {variant}", "conv", image, filter, **named)
        case(f"{precision} conv batch", "conv", (2, 4, 5, 8), (7, 1, 1, 8), **typed)
        case(f"{precision} conv odd", "conv", (1, 4, 5, 3), (5, 3, 3, 3), **typed)
        case(
            f"{precision} depthwise odd",
            "conv",
            (1, 4, 5, 3),
            (1, 3, 3, 3),
            depthwise=True,
            **typed,
        )
        named = typed | {"stride": (1, 3), "padding": VALID}
        case(f"{precision} conv 1D", "conv", (1, 1, 12, 4), (5, 1, 2, 4), **named)
        case(f"{precision} dense", "dense", (3, 33), 21, per_channel=False, function=RELU, **typed)
        named = typed | {"bias": None, "per_channel": False}
        case(f"{precision} dense no bias", "dense", (2, 3, 16), 9, **named)
    case("int8 conv grouped", "conv", (1, 6, 5, 8), (6, 3, 3, 4))
    case("int8 dense per channel", "dense", (3, 33), 21, function=RELU6)
    case("int8 dense filter offset", "dense", (3, 33), 21, per_channel=False, zero=9)
    case("16x8 conv int32 bias", "conv", image, (5, 3, 3, 6), "int16")
    case("16x8 dense int32 bias", "dense", (3, 33), 21, "int16", per_channel=False)
    case("16x8 dense per channel", "dense", (3, 33), 21, "int16", bias="int64")
    for type in "int8", "int16":
        for function in NONE, RELU6:
            case(f"{type} add {function}", "add", (1, 5, 7, 3), type, function=function)
        case(f"{type} add constant", "add", (2, 35), type, constant=True)
        for kind in "AVERAGE", "MAX":
            case(f"{type} {kind} same", "pool", kind, image, (3, 4), type, stride=(2, 1))
            named = {"padding": VALID, "function": RELU}
            case(f"{type} {kind} valid", "pool", kind, image, (2, 3), type, **named)
    case("softmax int8", "softmax", (3, 5), beta=0.7, about=0.02)
    case("softmax int8 steep", "softmax", (3, 5), about=0.3)
    case("softmax int8 to int16", "softmax", (3, 5), "int8", "int16", about=0.02)
    case("softmax int16", "softmax", (3, 5), "int16", "int16", beta=1.5, about=0.01)
    return model, names


def documented():
    """A model that suits docs/cmsis-nn.md: op0 is a convolution, and op11 is fully connected."""
    model = Model(1)
    for _ in range(11):
        model.conv((1, 9, 8, 2), (4, 3, 2, 2), stride=(2, 1), function=RELU)
    model.dense((1, 20), 12, per_channel=False)
    return model


def words(corpus):
    """Inputs for kws_ref_model.tflite: a real recording's features, then those with noise."""
    real = np.load(corpus / "numpy/keyword_spotting_int8_6.pyc.npy").reshape(1, 49, 10, 1)
    noisy = [real + noise(level, real.shape, -level, level) for level in (4, 16)]
    return np.clip([real, *noisy], -128, 127).astype(np.int8)


def sounds():
    """Inputs for ad01_int8.tflite."""
    return np.array([noise(i, (1, 640), -128 + 20 * i, 127 - 10 * i) for i in range(8)], np.int8)


def checksum(values):
    return f"{zlib.crc32(np.array(values, '<i2').tobytes()):08x}"


def _record(corpus):
    import tempfile

    import tflite
    from tflite_micro import runtime

    def invoke(path, inputs):
        keep = runtime.InterpreterConfig.kPreserveAllTensors
        micro = runtime.Interpreter.from_file(str(path), [], 1 << 22, keep)
        for index, values in enumerate(inputs):
            micro.set_input(values, index)
        micro.invoke()
        graph = tflite.Model.GetRootAs(path.read_bytes()).Subgraphs(0)
        slots = [graph.Operators(op).Outputs(0) for op in range(graph.OperatorsLength())]
        return [micro.GetTensor(slot, 0)["tensor_data"].ravel().tolist() for slot in slots]

    model, names = every_layer()
    with tempfile.TemporaryDirectory() as folder:
        outputs = invoke(model.save(Path(folder, "layers.tflite")), model.samples())
        shown = invoke(documented().save(Path(folder, "kws.tflite")), documented().samples())
    record = {
        name: values if "softmax" in name else checksum(values)
        for name, values in zip(names, outputs, strict=True)
    }
    record["documented"] = [checksum(shown[0]), checksum(shown[11])]
    spotted = [invoke(corpus / "tflite/kws_ref_model.tflite", [word]) for word in words(corpus)]
    record["kws logits"] = [outputs[-2] for outputs in spotted]
    record["kws softmax"] = [outputs[-1] for outputs in spotted]
    detector = corpus / "tflite/ad01_int8.tflite"
    record["ad01"] = [checksum(invoke(detector, [sound])[-1]) for sound in sounds()]
    lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(record[name])}" for name in record)
    RECORD.write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    _record(Path(sys.argv[1]))
