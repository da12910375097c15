"""Lets outputs grow over the inputs that their layers are done with, where that saves RAM.

A lowering offers this with `Builder.may_overlap`. To take an offer, the input is first moved into
the output's buffer, `lead` bytes from its start. The move costs under one instruction a byte, and
leaves the planner free to put the two buffers anywhere, even across each other.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from paramgen.network import arena
from paramgen.network.program import Call, Field, Layer, Place, Table, leaves


class Offer(NamedTuple):
    source: Place
    nbytes: int  # of the input
    result: Place  # the start of a new buffer
    lead: int  # how far the input must start after the output


def take_offers(
    offers: Mapping[int, Sequence[Offer]],
    layers: Sequence[Layer],
    requests: Sequence[arena.Request],
    align: int,
) -> tuple[list[Layer], list[arena.Request]]:
    """Takes those offers, by layer, without which the peak would be higher."""
    live, least = arena.live_bytes(requests), {}
    usable: dict[int, tuple[Offer, int, int, int]] = {}
    for step, nbytes in live.items():
        least[step] = nbytes
        for offer in offers.get(step, ()):
            source, result = offer.source.buffer, offer.result.buffer
            if source is None or result is None or not _is_last_use(offer, step, layers, requests):
                continue
            lead = offer.lead + -offer.lead % align
            extra = max(lead + offer.nbytes + -offer.nbytes % align - requests[result].nbytes, 0)
            if nbytes + extra - requests[source].nbytes < least[step]:
                least[step] = nbytes + extra - requests[source].nbytes
                usable[step] = offer._replace(lead=lead), source, result, extra

    peak, layers, requests = _peak(least), list(layers), list(requests)
    for step, (offer, source, result, extra) in usable.items():
        if live[step] > peak:
            requests[source] = requests[source]._replace(last=step - 1)
            requests[result] = requests[result]._replace(extra=extra)
            layers[step] = _overlapped(layers[step], offer)
    return layers, requests


def _peak(least: Mapping[int, int]) -> int:
    """What the arena comes to with every offer taken. A layer within that needs no move."""
    return max(least.values(), default=0)


def _is_last_use(
    offer: Offer, step: int, layers: Sequence[Layer], requests: Sequence[arena.Request]
) -> bool:
    """Whether nothing else needs the input's buffer, in this layer or after it."""
    assert offer.source.buffer is not None
    places = (leaf for call in layers[step].calls for leaf in leaves(call.descriptor))
    uses = [p for p in places if isinstance(p, Place) and p.buffer == offer.source.buffer]
    return requests[offer.source.buffer].last == step and uses == [offer.source]


def _overlapped(layer: Layer, offer: Offer) -> Layer:
    moved = replace(offer.result, offset=offer.lead)

    def rewired(field: Field) -> Field:
        if isinstance(field, int | Place | Table):
            return moved if field == offer.source else field
        if isinstance(field, tuple):
            return tuple(map(rewired, field))
        return {name: rewired(member) for name, member in field.items()}

    bursts, rest = divmod(offer.nbytes, 32)
    move: dict[str, Field] = {
        "input": offer.source,
        "output": moved,
        "bursts": bursts,
        "rest": rest,
    }
    calls = (
        call._replace(descriptor={name: rewired(f) for name, f in call.descriptor.items()})
        for call in layer.calls
    )
    return layer._replace(calls=(Call("relocate", (), move), *calls))
