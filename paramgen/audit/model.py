"""A report. The fields' names are the keys of its JSON; docs/report.md describes them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from paramgen.core.tensor import show_shape

VERSION = 1


def show_shapes(shapes: Sequence[Sequence[int]]) -> str:
    """The shapes of a layer's operands. A long list is cut short."""
    return ", ".join(show_shape(tuple(shape)) for shape in shapes[:3]) + ", ..." * (len(shapes) > 3)


class Histogram(NamedTuple):
    low: float
    high: float
    before: Sequence[int]
    after: Sequence[int]
    sampled: bool


class Accuracy(NamedTuple):
    source_dtype: str
    max_error: float
    snr_db: float | None  # None where there is no noise, or no signal
    clipped: int
    histogram: Histogram | None

    @property
    def rank(self) -> tuple[bool, float]:
        """Sorts the worst first."""
        return not self.max_error, -1e9 if self.snr_db is None else self.snr_db

    @property
    def snr(self) -> str:
        if self.snr_db is None:
            return "no signal" if self.max_error else "exact"
        return f"{self.snr_db:.1f} dB"


class TensorReport(NamedTuple):
    name: str
    source: str
    dtype: str
    shape: Sequence[int]
    layout: str | None
    section: str
    bytes: int  # of its elements
    flash: int  # This counts its elements and companions, except those that it shares.
    share: float  # of the target's total
    same_as: str | None
    crc32: Mapping[str, int]  # of "data" and of each companion
    accuracy: Accuracy | None
    unit: str | None
    doc: str | None
    # With the name, the order and the above, these make up a pack's schema.
    symbol: str
    align: int
    axis: int | None
    parts: Sequence[str]  # each as `name: dtype`
    fields: Sequence[str]  # of a record, each as `name: dtype shape`


class Usage(NamedTuple):
    """The flash taken in one section, or in all."""

    section: str | None
    total: int  # the sum of the next five
    data: int
    companions: int
    table: int
    names: int
    padding: int
    shared: int  # saved by storing equal arrays once
    budget: int | None
    origin: int | None
    holds: Mapping[str, int]  # the bytes of each tensor, with its companions

    @property
    def excess(self) -> int:
        return 0 if self.budget is None else max(0, self.total - self.budget)

    @property
    def verdict(self) -> str:
        return _verdict(self.total, self.budget)


def _verdict(used: int, budget: int | None) -> str:
    if budget is None:
        return ""
    return f"OVER by {used - budget:,}" if used > budget else f"{budget - used:,} free"


class LayerReport(NamedTuple):
    number: int  # its position in the model's file
    kind: str
    inputs: Sequence[Sequence[int]]  # the shapes of those that are not constants
    outputs: Sequence[Sequence[int]]
    multiply_adds: int
    flash: int  # of its constants, less those that an earlier layer has too
    arena: int  # the bytes in use while it runs
    float: bool
    kernels: str | None  # This is None for a layer that needs no call.

    @property
    def remark(self) -> str:
        library = self.kernels if self.kernels != "builtin" else None
        return "float" if self.float else library or ""


class BufferReport(NamedTuple):
    """A part of the arena, in use from one index of the list of layers to another."""

    offset: int
    bytes: int
    first: int
    last: int
    scratch: bool


class ModelReport(NamedTuple):
    source: str
    ram: int  # the sum of the next two
    arena: int
    state: int
    ram_budget: int | None
    multiply_adds: int
    layers: Sequence[LayerReport]
    buffers: Sequence[BufferReport]

    @property
    def peak(self) -> LayerReport | None:
        return max(self.layers, key=lambda layer: layer.arena, default=None)

    @property
    def excess(self) -> int:
        return 0 if self.ram_budget is None else max(0, self.ram - self.ram_budget)

    @property
    def verdict(self) -> str:
        return _verdict(self.ram, self.ram_budget)


class TargetReport(NamedTuple):
    name: str
    packed: bool  # the figures are a pack's, since nothing is linked
    flash: Usage
    sections: Sequence[Usage]
    tensors: Sequence[TensorReport]
    notes: Sequence[str]
    model: ModelReport | None
    schema: str  # in hexadecimal, as the header has it
    byteorder: str
    lookup: str

    def converted(self) -> list[tuple[TensorReport, Accuracy]]:
        """The worst first."""
        pairs = ((tensor, tensor.accuracy) for tensor in self.tensors if tensor.accuracy)
        return sorted(pairs, key=lambda pair: pair[1].rank)


class Change(NamedTuple):
    target: str
    tensor: str | None  # None for the target's total
    before: int  # bytes
    after: int
    what: Sequence[str]


class Report(NamedTuple):
    name: str
    targets: Sequence[TargetReport]
    changes: Sequence[Change] | None = None  # since an earlier report


def as_json(report: Report) -> dict[str, Any]:
    def fields(record: Any, *without: str) -> dict[str, Any]:
        return {key: value for key, value in record._asdict().items() if key not in without}

    targets = {
        target.name: {
            **fields(target.flash, "section", "holds"),
            "packed": target.packed,
            "notes": target.notes,
            "schema": target.schema,
            "byteorder": target.byteorder,
            "lookup": target.lookup,
            "sections": {s.section: fields(s, "section", "holds") for s in target.sections},
            "tensors": [
                {**t._asdict(), "accuracy": t.accuracy and fields(t.accuracy, "histogram")}
                for t in target.tensors
            ],
            "model": target.model
            and {
                **target.model._asdict(),
                "layers": [layer._asdict() for layer in target.model.layers],
                "buffers": [buffer._asdict() for buffer in target.model.buffers],
            },
        }
        for target in report.targets
    }
    document = {"paramgen_report": VERSION, "name": report.name, "targets": targets}
    if report.changes is not None:
        document["changes"] = [change._asdict() for change in report.changes]
    return document
