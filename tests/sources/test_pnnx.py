import ml_dtypes
import numpy as np
import pytest

from paramgen import sources
from paramgen.core.errors import Error
from tests.support.model_files import content, read, source, write_pnnx, zipped


def test_all_thirteen_types_are_read_and_the_bin_is_an_input(tmp_path):
    kinds = [*"dfeqihbB?FD", ml_dtypes.bfloat16, "u4"]
    arrays = {f"net.{n}.data": np.arange(6).astype(kind) for n, kind in enumerate(kinds)}
    types = {"net.8.data": "bool", "net.11.data": "bf16", "net.12.data": "c32"}
    write_pnnx(tmp_path / "m.pnnx.param", arrays, types)
    file = source(tmp_path / "m.pnnx.param")
    assert [(t.name, t.dtype.name, content(t)) for t in sources.read(file)] == [
        (name, array.dtype.name.replace("uint32", "complex32"), array.tobytes())
        for name, array in arrays.items()
    ]
    assert list(file.inputs.used) == ["m.pnnx.param", "m.pnnx.bin"]


@pytest.mark.parametrize("members", [{}, {"fc.weight": bytes(12)}])
def test_a_bin_from_another_export_is_an_error(tmp_path, members):
    write_pnnx(tmp_path / "m.pnnx.param", {"fc.weight": np.float32([1, 2])})
    zipped(tmp_path / "m.pnnx.bin", members)
    with pytest.raises(Error, match=r"'fc\.weight', whose shape needs 8; .* different exports"):
        read(tmp_path / "m.pnnx.param")


def test_an_ncnn_model_is_not_taken_for_one_without_weights(tmp_path):
    (tmp_path / "m.ncnn.param").write_text("7767517\n1 1\nInnerProduct fc 1 1 a b 0=8 2=64\n")
    with pytest.raises(Error, match="ncnn model"):
        read(tmp_path / "m.ncnn.param")
