"""The storage ids under which TVM's executor asks for parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from paramgen import limits
from paramgen.errors import Error
from paramgen.inputs import Inputs
from paramgen.readers.source import Source


def storage_ids(graph: bool | str, names: Sequence[str], inputs: Inputs) -> Mapping[int, int]:
    """From storage id to tensor id: the same number, or as a graph JSON says."""
    if not isinstance(graph, str):
        return {number: number for number in range(len(names))}
    import json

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
