"""A model's C functions, and a `Model` that lets Rust call them safely."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from paramgen.core.late import Late
from paramgen.core.tensor import show_shape
from paramgen.emit.rust.types import nested, of_element
from paramgen.plan.model import Plan

network = Late("paramgen.plan.network")

_TYPES = """
pub const {upper}_ARENA_BYTES: usize = {arena_bytes};

/// Activations and scratch.
#[repr(C)]
pub struct {name}_arena([i64; {arena_words}]);

impl {name}_arena {{
    pub const fn new() -> Self {{ Self([0; {arena_words}]) }}
}}

#[repr(C)]
struct {name}_state {{ pointers: [usize; {pointers}], variables: [i64; {state_words}] }}

/// An element stands for (element - zero_point) * scale.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization {{ pub scale: f32, pub zero_point: i32 }}

/// The model, with its arena. Make a new one to have a streaming model forget.
pub struct Model<'a> {{
    state: {name}_state,
    arena: ::core::marker::PhantomData<&'a mut {name}_arena>,
}}
"""
_NEW = """\
    pub fn {method}(arena: &'a mut {name}_arena{parameters}) -> Result<Self, Status> {{
        let mut state = {name}_state {{ pointers: [0; {pointers}], variables: [0; {state_words}] }};
        checked(unsafe {{ {name}_{function}(&mut state, arena{arguments}) }})?;
        Ok(Self {{ state, arena: ::core::marker::PhantomData }})
    }}"""


def model_items(plan: Plan) -> Iterator[str]:
    assert plan.network is not None
    program, name = plan.network.program, plan.name
    sizes = {
        "name": name,
        "upper": name.upper(),
        "arena_bytes": program.arena_bytes,
        "arena_words": -(-program.arena_bytes // 8),
        "state_words": -(-program.state_bytes // 8),
        "pointers": 1 + plan.takes_packs * len(program.constants),
    }
    starts = f"state: *mut {name}_state, arena: *mut {name}_arena"
    functions = [f"fn {name}_run(state: *mut {name}_state) -> u8;"]
    methods = [
        "    /// Computes the outputs. It may overwrite the inputs.",
        "    pub fn run(&mut self) -> Result<(), Status> {",
        f"        checked(unsafe {{ {name}_run(&mut self.state) }})\n    }}",
    ]
    if plan.links_tensors:
        functions.append(f"fn {name}_init({starts}) -> u8;")
        methods.append(
            _NEW.format(**sizes, method="new", function="init", parameters="", arguments="")
        )
    if plan.takes_packs:
        functions.append(f"fn {name}_init_from({starts}, table: *const paramgen_table) -> u8;")
        more = {"parameters": ", weights: &Weights<'a>", "arguments": ", &weights.table"}
        methods.append(_NEW.format(**sizes, **more, method="with_weights", function="init_from"))
    yield _TYPES.format(**sizes)
    for side, port in network.ports(program):
        function, state = f"{name}_{side}", f"(state: *const {name}_state)"
        for macro, value in network.port_macros(function, port):
            yield f"pub const {macro}: usize = {value};"
        array = nested(of_element(port.dtype), (prod(port.shape),))
        borrow = "&mut " if side.startswith("input") else "&"
        functions.append(f"fn {function}{state} -> *mut {array};")
        methods += [
            f"    /// {port.dtype} {show_shape(port.shape)}",
            f"    pub fn {side}({borrow}self) -> {borrow}{array} {{",
            f"        unsafe {{ {borrow}*{function}(&self.state) }}\n    }}",
        ]
        if port.quantization:
            functions.append(f"fn {function}_quantization{state} -> Quantization;")
            methods += [
                f"    pub fn {side}_quantization(&self) -> Quantization {{",
                f"        unsafe {{ {function}_quantization(&self.state) }}\n    }}",
            ]
    yield from ('\nunsafe extern "C" {', *(f"    {line}" for line in functions), "}\n")
    yield from ("impl<'a> Model<'a> {", *methods, "}")
