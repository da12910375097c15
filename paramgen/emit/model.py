"""A model's part of NAME.h and of NAME.c. Neither depends on a trained value."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from paramgen.core.tensor import show_shape
from paramgen.emit.ctext import C_LINKAGE, END_C_LINKAGE, Addition
from paramgen.emit.model_calls import calls_text, region_name
from paramgen.network import kernels
from paramgen.network.program import ALIGN, ARENA, STATE, Port, Program, leaves
from paramgen.plan.model import Plan
from paramgen.plan.network import LIBRARY_KERNEL, port_macros, ports


class Linked(NamedTuple):
    """How C reaches one of a program's constants."""

    symbol: str  # unused under `packs: only`
    id: int  # in a pack's table; unused without packs


class Model(NamedTuple):
    program: Program
    prefix: str  # of every C name
    constants: Mapping[str, Linked]  # by the names of `program.constants`
    packs: Literal["fallback", "only"] | None = None
    library_text: str = ""  # defines the kernels that call a library


def addition(plan: Plan) -> Addition:
    assert plan.network is not None
    linked = {each.tensor.name: Linked(each.symbol, id) for id, each in enumerate(plan.tensors)}
    network = plan.network
    model = Model(network.program, plan.name, linked, plan.target.packs, network.library_text)
    return Addition(
        header_end=[C_LINKAGE, header_text(model), END_C_LINKAGE],
        source_end=[f'#include "{plan.stem}.h"\n', source_text(model)],
    )


def _element(name: str, port: Port) -> str:
    """The type that a port's function points at."""
    return f"{'' if name.startswith('input') else 'const '}{port.dtype.c_type}"


# ---- NAME.h ---------------------------------------------------------------------------------

_QUANTIZATION = """#ifndef PARAMGEN_QUANTIZATION_DEFINED
#define PARAMGEN_QUANTIZATION_DEFINED
/* An element stands for (element - zero_point) * scale. */
typedef struct { float scale; int32_t zero_point; } paramgen_quantization;
#endif
"""


def header_text(model: Model) -> str:
    """The declarations, which go inside the header's `extern "C"`."""
    program, prefix, upper = model.program, model.prefix, model.prefix.upper()
    starts = f"{prefix}_state *state, {prefix}_arena *arena"
    lines = [
        *([_QUANTIZATION] if any(port.quantization for _, port in ports(program)) else []),
        f"#define {upper}_ARENA_BYTES {program.arena_bytes}",
        f"#define {upper}_STATE_BYTES {program.state_bytes} /* of the model's variables */\n",
        "/* Activations and scratch. Between runs it is free for other use. */",
        f"typedef {_storage(f'{upper}_ARENA_BYTES')} {prefix}_arena;\n",
        "/* What must last between runs. All its fields are private. */",
        f"typedef struct {{\n    {prefix}_arena *arena_;",
    ]
    if model.packs and program.constants:
        lines.append(f"    const void *constants_[{len(program.constants)}];")
    if program.state_bytes:
        lines.append(f"    {_storage(f'{upper}_STATE_BYTES')} variables_;")
    lines.append(f"}} {prefix}_state;\n")
    if model.packs != "only":
        lines += [
            "/* Readies the model, with the weights that are linked in. Call it again to make a",
            " * streaming model forget. It does not touch the arena, and always succeeds. */",
            f"paramgen_status {prefix}_init({starts});\n",
        ]
    if model.packs:
        lines += [
            "/* Readies the model, with the weights of an open pack, which must stay where it is.",
            " * A pack behind a read callback is PARAMGEN_UNSUPPORTED, and tensors of other types",
            " * or sizes are PARAMGEN_WRONG_SCHEMA. After a failure the state is as it was. */",
            f"paramgen_status {prefix}_init_from({starts}, const paramgen_table *table);\n",
        ]
    lines += [
        "/* Computes the outputs, which are good until the arena is written. It may overwrite the",
        " * inputs. A zeroed state that was never readied is PARAMGEN_UNSUPPORTED. */",
        f"paramgen_status {prefix}_run({prefix}_state *state);",
    ]
    for name, port in ports(program):
        function, parameter = f"{prefix}_{name}", f"(const {prefix}_state *state);"
        lines.append(f"\n/* {name}: {port.dtype} {show_shape(port.shape)}, in the arena */")
        lines += (f"#define {macro} {value}" for macro, value in port_macros(function, port))
        lines.append(f"{_element(name, port)} *{function}{parameter}")
        if port.quantization:
            lines.append(f"paramgen_quantization {function}_quantization{parameter}")
    return "\n".join(lines) + "\n"


def _storage(nbytes: str) -> str:
    """Bytes that are aligned for any element."""
    return f"struct {{ unsigned char bytes_[{nbytes}] PARAMGEN_ALIGN_AS_INT64; }}"


# ---- NAME.c ---------------------------------------------------------------------------------


def source_text(model: Model) -> str:
    """The kernels, the layers and the public functions. NAME.h must have been included."""
    parts = [
        _private_text(model.program, model.library_text),
        *_declarations(model),
        *_functions(model),
    ]
    return "\n\n".join(parts) + "\n"


def _private_text(program: Program, library_text: str) -> str:
    """All that is the same under any prefix and packs mode."""
    calls = (*program.reset, *program.calls)
    sizes = [leaf for call in calls for leaf in leaves(call.descriptor) if isinstance(leaf, int)]
    bits = 16 if max(map(abs, sizes), default=0) < 2**15 else 32
    regions = [ARENA, STATE, *(tensor.name for tensor in program.constants)]
    regions += ["failed"] if library_text else []
    return "\n\n".join(
        [
            f"#define PG_SIZE int{bits}_t\n#define PG_ROUNDS_ONCE {program.rounds_once:d}",
            kernels.source(
                call.kernel for call in calls if not call.kernel.startswith(LIBRARY_KERNEL)
            ),
            f"enum {{ {', '.join(map(region_name, regions))} }};",
            *filter(None, [library_text]),
            *calls_text(program),
        ]
    )


def _declarations(model: Model) -> Iterator[str]:
    """Under packs the header does not declare the linked constants."""
    if model.packs == "fallback":
        lines = [
            f"extern const {tensor.dtype.c_type} {model.constants[tensor.name].symbol}[];"
            for tensor in model.program.constants
        ]
        yield "\n".join(
            ['#ifdef __cplusplus\nextern "C" {\n#endif', *lines, "#ifdef __cplusplus\n}\n#endif"]
        )


def _constants(model: Model) -> dict[str, str]:
    """The C expression for the start of each constant, in a function that has `pg_state`."""
    return {
        tensor.name: f"pg_state->constants_[{at}]"
        if model.packs
        else model.constants[tensor.name].symbol
        for at, tensor in enumerate(model.program.constants)
    }


def _function(signature: str, *body: str) -> str:
    """Each is in a section of its own, so that the linker can drop it."""
    name = re.findall(r"(\w+)\(", signature)[0]
    lines = (f"    {line}" for line in body)
    return "\n".join([f'PARAMGEN_CODE("{name}")', signature, "{", *lines, "}"])


def _memory(starts: Iterable[str]) -> list[str]:
    return ["const void *const pg_regions[] = {", *(f"    {start}," for start in starts), "};"]


def _functions(model: Model) -> Iterator[str]:
    """Parameters have prefixed names, so that none hides a tensor's symbol."""
    program, prefix, constants = model.program, model.prefix, _constants(model)
    variables = "&pg_state->variables_" if program.state_bytes else "NULL"
    regions = ["pg_state->arena_", variables, *constants.values()]
    starts = f"{prefix}_state *pg_state, {prefix}_arena *pg_arena"
    finish = ["pg_state->arena_ = pg_arena;"]
    if program.reset:
        finish += [*_memory(regions), "pg_reset(pg_regions);"]
    finish.append("return PARAMGEN_OK;")

    if model.packs != "only":
        linked = [f"{held} = {model.constants[name].symbol};" for name, held in constants.items()]
        yield _function(
            f"paramgen_status {prefix}_init({starts})", *(linked if model.packs else []), *finish
        )
    if model.packs:
        signature = f"paramgen_status {prefix}_init_from({starts}, const paramgen_table *pg_table)"
        yield _function(signature, *_from_pack(model), *finish)
    memory, status = _memory(regions), "PARAMGEN_OK"
    if model.library_text:  # A library's kernel can fail, and says so in one more region.
        memory = ["int pg_failed = 0;", *_memory([*regions, "&pg_failed"])]
        status = "pg_failed ? PARAMGEN_UNSUPPORTED : PARAMGEN_OK"
    yield _function(
        f"paramgen_status {prefix}_run({prefix}_state *pg_state)",
        *memory,
        "if (!pg_state->arena_) return PARAMGEN_UNSUPPORTED;",
        "pg_layers(pg_regions);",
        f"return {status};",
    )
    for name, port in ports(program):
        function, parameter = f"{prefix}_{name}", f"(const {prefix}_state *pg_state)"
        element, offset = _element(name, port), program.offset(port.place)
        yield _function(
            f"{element} *{function}{parameter}",
            f"return ({element} *)(void *)(pg_state->arena_->bytes_ + {offset});",
        )
        if place := port.quantization:
            yield _function(
                f"paramgen_quantization {function}_quantization{parameter}",
                f"const int32_t *pg_words = (const int32_t *){constants[place.region]};",
                "paramgen_quantization pg_result;",
                f"pg_result.scale = pg_float_from_bits(pg_words[{place.offset // 4}]);",
                f"pg_result.zero_point = pg_words[{place.offset // 4 + 1}];",
                "(void)pg_state;",
                "return pg_result;",
            )


def _from_pack(model: Model) -> Iterator[str]:
    """Finds and checks all the constants, and only then changes the state."""
    tensors = model.program.constants
    if not tensors:
        yield "(void)pg_table;"
        return
    yield "static const struct { uint32_t id, nbytes; uint8_t dtype, align; } pg_wanted[] = {"
    for tensor in tensors:
        id, align = model.constants[tensor.name].id, max(ALIGN, tensor.dtype.word)
        yield f"    {{{id}, {tensor.nbytes}, PARAMGEN_{tensor.dtype.name.upper()}, {align}}},"
    yield from f"""}};
const void *pg_found[{len(tensors)}];
for (int pg_i = 0; pg_i < {len(tensors)}; pg_i++) {{
    paramgen_tensor pg_tensor;
    const paramgen_status pg_status = paramgen_get(pg_table, pg_wanted[pg_i].id, &pg_tensor);
    if (pg_status != PARAMGEN_OK) return pg_status;
    if (pg_tensor.dtype != pg_wanted[pg_i].dtype) return PARAMGEN_WRONG_SCHEMA;
    if (pg_tensor.nbytes != pg_wanted[pg_i].nbytes) return PARAMGEN_WRONG_SCHEMA;
    if (!pg_tensor.data) return PARAMGEN_UNSUPPORTED;
    if ((uintptr_t)pg_tensor.data & (pg_wanted[pg_i].align - 1u)) return PARAMGEN_MISALIGNED;
    pg_found[pg_i] = pg_tensor.data;
}}
for (int pg_i = 0; pg_i < {len(tensors)}; pg_i++) {{
    pg_state->constants_[pg_i] = pg_found[pg_i];
}}""".splitlines()
