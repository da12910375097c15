"""Instructions and bytes are the same on every machine, so their targets are tests."""

from bench.runtime import costs
from tests.support.platforms import PLATFORMS


def test_lookup_flash_and_ram_on_a_cortex_m4_meet_their_targets(tmp_path):
    PLATFORMS["m4"].require()
    rows = list(costs(tmp_path, step=37))
    assert len(rows) == 7 and [row for row in rows if not row.holds] == []
