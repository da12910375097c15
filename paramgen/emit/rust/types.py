"""The Rust types of elements, arrays and records. No two dtypes share one."""

from __future__ import annotations

from collections.abc import Iterator

from paramgen.core.dtypes import DType
from paramgen.core.tensor import Shape
from paramgen.emit import ctext
from paramgen.emit.typed import members
from paramgen.plan.model import Placed, Plan

_KEYWORDS = """
    Self _ abstract as async await become box crate dyn final fn gen impl in let loop macro match
    mod move mut override priv pub ref self super trait type unsafe unsized use where yield
"""
_DERIVED = "#[derive(Clone, Copy, Debug, PartialEq)]"


def identifier(c_name: str) -> str:
    """A name that is a keyword in Rust gets an underscore after it."""
    return c_name + "_" * (c_name in _KEYWORDS.split())


def _stored(dtype: DType) -> str:
    """The built-in type that has the bits of one element, or of one byte of small ones."""
    if dtype.kind == "complex":
        return "[u16; 2]" if dtype.bits == 32 else f"[f{dtype.bits // 2}; 2]"
    if dtype.kind == "float" and dtype.bits >= 32:
        return f"f{dtype.bits}"
    return f"{'i' if dtype.c_type.startswith('int') else 'u'}{max(dtype.bits, 8)}"


def _is_built_in(dtype: DType) -> bool:
    return (dtype.is_integer and dtype.bits >= 8) or dtype.name in ("float32", "float64")


def of_element(dtype: DType) -> str:
    if _is_built_in(dtype):
        return _stored(dtype)
    name = dtype.name.capitalize().replace(".", "_")
    return f"{name}{dtype.bits}" if dtype.kind == "palette" else name


def nested(element: str, shape: Shape) -> str:
    return "[" * len(shape) + element + "".join(f"; {size}]" for size in reversed(shape))


def of_array(array: Placed) -> str:
    """As C declares it: flat, unless it has `axes` or is one record."""
    tensor = array.tensor
    element = array.c_type if array.fields else of_element(tensor.dtype)
    if array.has_axes or array.is_one_record:
        return nested(element, tensor.shape)
    return nested(element, (tensor.nbytes if tensor.dtype.bits < 8 else tensor.count,))


def element_definitions(plan: Plan) -> Iterator[str]:
    """A wrapper for each of the plan's dtypes that Rust has no type for."""
    dtypes = [scalar for array in plan.arrays() for scalar in array.tensor.dtype.scalars]
    if plan.network:
        program = plan.network.program
        dtypes += (port.dtype for port in (*program.inputs, *program.outputs))
    wrapped = {of_element(d): d for d in dtypes if d.is_number and not _is_built_in(d)}
    for name, dtype in wrapped.items():
        what = "One byte of elements, from the low bits up," if dtype.bits < 8 else "An element"
        yield f"/// {what} of dtype {dtype}.\n#[repr(transparent)]\n{_DERIVED}"
        yield f"pub struct {name}(pub {_stored(dtype)});"
        if dtype.kind == "fixed":
            value = f"self.0 as f32 / {2**dtype.fraction}.0"
            yield f"impl {name} {{ pub fn to_f32(self) -> f32 {{ {value} }} }}"


def record_definition(placed: Placed) -> Iterator[str]:
    if not placed.fields:
        return
    name, dtype = placed.c_type, placed.tensor.dtype
    yield f"#[repr(C)]\n{_DERIVED}\npub struct {name} {{"
    for field in members(dtype):
        visibility, remark = "pub " * (field in dtype.fields), ctext.remark(field.unit, field.doc)
        type = nested(of_element(field.dtype), field.shape)
        comment = remark and ctext.comment(remark)
        yield f"    {visibility}{identifier(field.name)}: {type}, {comment}"
    yield f"}}\nconst _: () = assert!(size_of::<{name}>() == {dtype.nbytes(1)});"
