"""A report. The fields' names are the keys of its JSON; docs/report.md describes them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

VERSION = 1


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
    flash: int  # what it adds: its elements and companions, less those that it shares
    share: float  # of the target's total
    same_as: str | None
    crc32: Mapping[str, int]  # of "data" and of each companion
    accuracy: Accuracy | None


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
        if self.budget is None:
            return ""
        if self.excess:
            return f"OVER by {self.excess:,}"
        return f"{self.budget - self.total:,} free"


class TargetReport(NamedTuple):
    name: str
    packed: bool  # the figures are a pack's, since nothing is linked
    flash: Usage
    sections: Sequence[Usage]
    tensors: Sequence[TensorReport]
    notes: Sequence[str]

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
            "sections": {s.section: fields(s, "section", "holds") for s in target.sections},
            "tensors": [
                {**t._asdict(), "accuracy": t.accuracy and fields(t.accuracy, "histogram")}
                for t in target.tensors
            ],
        }
        for target in report.targets
    }
    document = {"paramgen_report": VERSION, "name": report.name, "targets": targets}
    if report.changes is not None:
        document["changes"] = [change._asdict() for change in report.changes]
    return document
