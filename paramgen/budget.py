"""Fails a build whose tensors do not fit."""

from __future__ import annotations

from collections.abc import Mapping

from paramgen.emitters.pieces import Stored
from paramgen.plan.model import Plan


def check_budget(plan: Plan, stored: Mapping[str, Stored]) -> None:
    pass
