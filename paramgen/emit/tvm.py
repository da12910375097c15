"""`tvm_lookup`: the function through which TVM's executor asks for parameters by storage id."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence

from paramgen.core import limits
from paramgen.core.errors import Error, blame
from paramgen.core.inputs import Inputs
from paramgen.emit import ctext
from paramgen.emit.ctext import Addition
from paramgen.plan.model import Plan
from paramgen.sources.source import Source

_SIGNATURE = """int32_t _lookup_linked_param(void *args, int *type_codes, int num_args, void *ret,
                             int *ret_type_code, void *handle)"""


def addition(plan: Plan) -> Addition:
    names = [placed.tensor.name for placed in plan.tensors]
    with blame(plan.target.at["tvm_lookup"]):
        storage_ids = _storage_ids(plan.target.tvm_lookup, names, plan.inputs)
    return Addition([f"{_SIGNATURE};"], source_end=list(_definitions(plan, storage_ids)))


def _storage_ids(graph: bool | str, names: Sequence[str], inputs: Inputs) -> Mapping[int, int]:
    """From storage id to tensor id: the same number, or as a graph JSON says."""
    if not isinstance(graph, str):
        return {number: number for number in range(len(names))}
    source = Source.find(graph, inputs)
    if source.size > limits.HEADER_BYTES:
        raise Error(f"{graph} is over the limit of {limits.HEADER_BYTES >> 20} MiB for a graph")
    try:
        with open(source.path, "rb") as file:
            parsed = json.load(file)
        rows, storage = parsed["node_row_ptr"], parsed["attrs"]["storage_id"][1]
        inputs_of_graph = {
            parsed["nodes"][node]["name"]: int(storage[rows[node]]) for node in parsed["arg_nodes"]
        }
    except (ValueError, LookupError, TypeError, RecursionError, OverflowError) as error:
        raise Error(f"{graph} is not a TVM graph JSON ({error!r}); export it again") from None
    found = [(inputs_of_graph[n], i) for i, n in enumerate(names) if n in inputs_of_graph]
    if not found:
        raise Error(f"{graph} names none of the tensors; keep the names that TVM gave them")
    if len(dict(found)) < len(found) or not all(0 <= key < 2**31 for key, _ in found):
        raise Error(f"{graph} does not give each parameter its own storage id; export it again")
    return dict(found)


def _definitions(plan: Plan, storage_ids: Mapping[int, int]) -> Iterator[str]:
    """The symbols are in a function of their own, where no name of TVM's hides one."""
    yield """PARAMGEN_CODE("paramgen_linked")
static const void *paramgen_linked(int32_t paramgen_key)
{
    switch (paramgen_key) {"""
    for key, number in sorted(storage_ids.items()):
        yield f"    case {key}: return {ctext.address(plan.tensors[number])};"
    yield f"""    default: return NULL;
    }}
}}

/* TVM's convention: type code 3 and the pointer, or 4 and NULL; 0 either way. */
PARAMGEN_CODE("_lookup_linked_param")
{_SIGNATURE}
{{
    const int64_t key = *(const int64_t *)args;
    const void *found = paramgen_linked(key < 0 || key > INT32_MAX ? -1 : (int32_t)key);
    (void)type_codes, (void)num_args, (void)handle;
    *(void **)ret = (void *)(uintptr_t)found;
    *ret_type_code = found ? 3 : 4;
    return 0;
}}
"""
