"""Reads files that tests write, and damages them."""

import random

import pytest

from paramgen import sources
from paramgen.core import arrays
from paramgen.core.errors import Error
from paramgen.core.items import Refused, tensor_of
from paramgen.manifest.model import Reading
from paramgen.sources.source import Source


def items(path, format=None, **reading):
    """A file's items by name."""
    source = Source.at(str(path))._replace(reading=Reading(**reading))
    return {item.name: item for item in sources.read(source, format)}


def read(path, format=None, **reading):
    """A file's tensors by name, without their hints. What is refused stays as it is."""
    found = items(path, format, **reading)
    return {n: item if isinstance(item, Refused) else tensor_of(item) for n, item in found.items()}


def usable(path, **options):
    return {name: t for name, t in read(path, **options).items() if not isinstance(t, Refused)}


def load(path, **options):
    """A file's arrays by name."""
    return {name: arrays.load(tensor) for name, tensor in usable(path, **options).items()}


def only(path, **options):
    (array,) = load(path, **options).values()
    return array


def error_of(path, **options):
    with pytest.raises(Error) as caught:
        load(path, **options)
    return str(caught.value)


def assert_same(found, expected):
    """The same type, shape and bits, whatever the byte order and memory order of `expected`."""
    expected = expected.astype(expected.dtype.newbyteorder("<"))
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert found.tobytes() == expected.tobytes()


def mutants(content, count, alphabet=bytes(range(256))):
    """Seeded copies of a file with a few bytes changed, added or removed, or its end cut off."""
    rng = random.Random(len(content))
    for _ in range(count):
        mutant = bytearray(content)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(mutant) + 1)
            removed, added = rng.choice([(1, 1)] * 6 + [(4, 4), (0, 1), (1, 0), (len(mutant), 0)])
            mutant[at : at + removed] = rng.choices(alphabet, k=added)
        yield bytes(mutant)


def refusal(item):
    """Why an item cannot be embedded, or "" if it can."""
    return item.why if isinstance(item, Refused) else ""
