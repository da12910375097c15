"""`schema`: fails a build or a pack that firmware in the field would not go with."""

from __future__ import annotations

from paramgen.core.errors import Error
from paramgen.image.schema import schema
from paramgen.plan.model import Plan


def check_schema(plan: Plan) -> None:
    pinned = plan.target.schema
    if pinned is None or pinned == (found := schema(plan)):
        return
    raise Error(
        f"the schema of target {plan.target.name!r} is 0x{found:08X}, but shipped firmware has "
        f"0x{pinned:08X} and would refuse its packs. A tensor's name, order, dtype, shape, "
        "alignment or layout has changed, or a record's fields, or the model's layers.\n"
        "  To see which, keep `paramgen report MANIFEST --json > release.json` with each release, "
        "and run `paramgen report MANIFEST --against release.json`.\n"
        f"  If you are also replacing the firmware, write `schema: 0x{found:08X}`.",
        plan.target.at["schema"],
    )
