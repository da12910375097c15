"""What `pickle.dump` writes of numpy arrays, alone or in dicts, lists and objects."""

from __future__ import annotations

from typing import Any

from paramgen.core.errors import Error
from paramgen.core.items import Refused
from paramgen.core.tensor import Tensor
from paramgen.sources import check_count
from paramgen.sources.containers import checkpoints, pickles
from paramgen.sources.containers.pickles import Object
from paramgen.sources.source import Source

# The arrays inside these are not their values as users see them.
_REFUSALS = {
    "pandas.": "a pandas object; save its to_numpy()",
    "scipy.sparse.": "sparse; save its toarray()",
    "numpy.ma.": "a masked array; save its filled()",
    "torch._utils.": "a PyTorch tensor; save it with torch.save",
    "array.": "an array.array; save it as a numpy array",
}


def read(source: Source) -> list[Tensor | Refused]:
    """Several pickles in one file are read as a list of them."""
    roots = []
    with open(source.path, "rb") as file:
        if file.read(1) != b"\x80":
            raise Error(
                "it is not a pickle of protocol 2 or later; unpack it if it is compressed, or save "
                "it with pickle.dump(arrays, file, protocol=4)"
            )
        file.seek(0)
        for root in pickles.load_all(file, source.size, source.span):
            roots.append(root)
            check_count(len(roots))
    found = checkpoints.tensors(roots if len(roots) > 1 else roots[0], _interpret, source.name)
    if not found:
        raise Error("it holds no numpy arrays; save lists of numbers as arrays, or as JSON")
    return found


def _interpret(node: Any) -> Any:
    maker = node.maker if isinstance(node, Object) else ""
    return next((Refused("", why) for s, why in _REFUSALS.items() if maker.startswith(s)), node)
