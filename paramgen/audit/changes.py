"""What grew and what changed since an earlier report."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from paramgen.audit.model import VERSION, Accuracy, Change, Report, TargetReport, TensorReport
from paramgen.core.errors import Error, Location
from paramgen.core.tensor import show_shape

Json = Mapping[str, Any]


def compare(report: Report, path: str, all_targets: bool) -> list[Change]:
    """For each target that differs: its total, then its tensors, the greatest growth first."""
    with open(path, "rb") as file:
        content = file.read()
    try:
        earlier = json.loads(content)
        if earlier["paramgen_report"] == VERSION:
            targets = earlier["targets"]
            changes = [c for new in report.targets for c in _target(targets.pop(new.name, {}), new)]
            for name, old in targets.items() if all_targets else ():
                changes.append(Change(name, None, int(old["total"]), 0, ["removed target"]))
            return changes
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
        pass
    raise Error(
        "this is not a report that this paramgen wrote; make one with `paramgen report --json`",
        Location(path),
    )


def _target(old: Json, new: TargetReport) -> list[Change]:
    if not old:
        return [Change(new.name, None, 0, new.flash.total, ["new target"])]
    before = {str(tensor["name"]): tensor for tensor in old["tensors"]}
    changes, moves = [], _moves(list(before), [tensor.name for tensor in new.tensors])
    for tensor in new.tensors:
        was = before.pop(tensor.name, None)
        size, what = (int(was["flash"]), list(_differences(was, tensor))) if was else (0, ["added"])
        what += [moves[tensor.name]] if tensor.name in moves else []
        if what or size != tensor.flash:
            changes.append(Change(new.name, tensor.name, size, tensor.flash, what))
    changes += (Change(new.name, n, int(t["flash"]), 0, ["removed"]) for n, t in before.items())
    changes.sort(key=lambda change: change.before - change.after)
    overall = [*_later_keys(old, new, "schema byteorder lookup"), *_model(old.get("model"), new)]
    total = Change(new.name, None, int(old["total"]), new.flash.total, overall)
    return [total, *changes] if changes or total.what or total.before != total.after else []


def _moves(old: list[str], new: list[str]) -> dict[str, str]:
    """The tensors whose order has changed.

    A new id that only comes from adding or removing another tensor does not count.
    """
    old_ids, new_ids = ({name: id for id, name in enumerate(names)} for names in (old, new))
    kept = [name for name in old if name in new_ids], [name for name in new if name in old_ids]
    return {a: f"id {old_ids[a]} -> {new_ids[a]}" for a, b in zip(*kept, strict=True) if a != b}


def _later_keys(old: Json, new: object, keys: str) -> Iterator[str]:
    """The changes under keys that a report of release 0.1.0 does not have."""
    for key in keys.split():
        if key in old and old[key] != (now := getattr(new, key)):
            yield f"{key} {old[key]} -> {now}".replace("'", "").replace("None", "none")


def _model(old: Json | None, new: TargetReport) -> Iterator[str]:
    """The changes in the model's RAM and work. `old` is None if the earlier report had no model."""
    for key, label in ("ram", "RAM"), ("multiply_adds", "multiply-adds"):
        before, after = int(old[key]) if old else 0, getattr(new.model, key, 0)
        if before != after:
            yield f"{label} {before:,} -> {after:,}"


def _differences(old: Json, new: TensorReport) -> Iterator[str]:
    pairs: dict[str, tuple[object, object]] = {
        "dtype": (old["dtype"], new.dtype),
        "shape": (show_shape(old["shape"]), show_shape(tuple(new.shape))),
        "layout": (old["layout"], new.layout),
        "section": (old["section"], new.section),
        "source": (old["source"], new.source),
        "same as": (old["same_as"], new.same_as),
    }
    if old["crc32"] != new.crc32 and all(len(set(pairs[key])) == 1 for key in ("dtype", "shape")):
        yield "values changed"
    yield from _later_keys(old, new, "symbol align axis parts fields")
    was = old["accuracy"] and Accuracy(**old["accuracy"], histogram=None)
    pairs["SNR"] = was and was.snr, new.accuracy and new.accuracy.snr
    pairs["clipped"] = was.clipped if was else 0, new.accuracy.clipped if new.accuracy else 0
    for key, pair in pairs.items():
        if pair[0] != pair[1]:
            yield f"{key} " + " -> ".join("none" if each is None else str(each) for each in pair)
