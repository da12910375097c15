"""The runtime on bad packs, mapped and behind a callback, under ASan and UBSan."""

import json
import shutil
import struct
from pathlib import Path

import pytest

from paramgen.core import installed
from tests.packs.packs import (
    FIXTURE,
    HERE,
    INDEX,
    SMALL,
    STATUSES,
    bit_flips,
    field,
    index_of,
    mended,
    pack_of,
    put,
    with_fields,
    with_words,
    write_rich,
)
from tests.support.project import Project
from tests.support.tools import need, run

RUNTIME = Path(installed.RUNTIME)
CLANG = ["clang", "-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
SCHEMA = field(SMALL, "schema")
WORDS = index_of(SMALL)
DATA = INDEX + 4 * len(WORDS)
FC, COUNT, NIBBLES, NOTHING, BLOCKED, LEVELS = (entry >> 10 for entry in WORDS[:6])  # the records
FC_OFFSET = -1 - field(SMALL, "rows")


class Device:
    """device.c, with the runtime's branches counted."""

    def __init__(self, folder):
        need("clang")
        self.folder, project = folder, Project(folder)
        write_rich(project)
        self.rich = pack_of(project)
        project.build()
        counted = ["-fprofile-instr-generate", "-fcoverage-mapping"]
        run([*CLANG, *counted, "-c", RUNTIME / "paramgen.c"], folder)
        sources = [HERE / "device.c", "out/m.c", "out/m_data.o", "paramgen.o"]
        run([*CLANG, counted[0], "-Iout", *sources, "-o", "device"], folder)
        self._outputs = {}

    def run(self, mode, content):
        if (mode, content) not in self._outputs:  # the test of coverage repeats the others
            (self.folder / "input").write_bytes(content)
            env = {"LLVM_PROFILE_FILE": "%m.profraw"}
            self._outputs[mode, content] = run(f"./device {mode} input", self.folder, env=env)
        return self._outputs[mode, content].split()

    def statuses(self, packs, schema=SCHEMA, skew=0, mend=False):
        """For each pack, what `open` says or, if it opens, what `check_pack` says."""
        content = b"".join(struct.pack("<4I", len(p), schema, skew, mend) + p for p in packs)
        return [STATUSES[int(number)] for number in self.run("cases", content)[1::2]]


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    return Device(tmp_path_factory.mktemp("device"))


def test_each_fault_has_its_own_status(device):
    faults = [
        ("OK", SMALL),
        ("OK", SMALL + b"\xff" * 999),
        ("ERASED", b"\xff" * 4096),
        ("ERASED", bytes(4096)),
        ("NOT_A_PACK", b"\x7fELF" + SMALL[4:]),
        ("NOT_A_PACK", b"other bytes " * 99),
        ("WRONG_BYTE_ORDER", (FIXTURE / "v1-big.pack").read_bytes()),
        ("WRONG_VERSION", with_fields(SMALL, version=2)),
        ("WRONG_SCHEMA", mended(with_fields(SMALL, schema=SCHEMA ^ 1))),
        ("TRUNCATED", SMALL[:-1]),
        ("INCOMPLETE", SMALL[:-40] + b"\xff" * 40),
        ("DAMAGED", put(SMALL, DATA + 20, b"?")),
    ]
    assert device.statuses([pack for _, pack in faults]) == [status for status, _ in faults]
    for skew, status in (1, "MISALIGNED"), (4, "MISALIGNED"), (8, "MISALIGNED"), (16, "OK"):
        assert device.statuses([SMALL], skew=skew) == [status]


def test_every_truncation_is_truncated(device):
    assert device.statuses(SMALL[:cut] for cut in range(len(SMALL))) == ["TRUNCATED"] * len(SMALL)


def test_a_pack_whose_writing_stopped_at_any_byte_is_incomplete(device):
    older = mended(put(put(SMALL, 56, b"older"), DATA + 20, b"?"))
    for before, cuts in (
        (b"\xff" * 1024, range(1, len(SMALL))),
        (bytes(1024), range(4, len(SMALL), 4)),  # flash that erases to zeros takes whole words
        (older, range(INDEX, len(SMALL))),  # flash that is erased a sector ahead of the writing
    ):
        packs = (SMALL[:cut] + before[cut:] for cut in cuts)
        assert device.statuses(packs) == ["INCOMPLETE"] * len(cuts)


def test_every_single_byte_corruption_is_refused(device):
    seen = [
        {name for bit, name in enumerate(STATUSES) if int(bits) >> bit & 1}
        for bits in device.run("corrupt", SMALL)
    ]
    expected = ["NOT_A_PACK"] * 4 + ["DAMAGED"] * 4 + ["WRONG_VERSION"] * 4
    expected += ["DAMAGED"] * (len(SMALL) - 16) + ["INCOMPLETE"] * 4
    assert seen == [{status} for status in expected]


def test_a_pack_with_damaged_data_is_safe_to_use_unchecked(device):
    packs = [put(SMALL, at, bytes([SMALL[at] ^ 0xFF])) for at in range(DATA, len(SMALL) - 4)]
    assert set(device.statuses(packs)) == {"DAMAGED"}


def test_no_flipped_bit_under_right_checksums_leads_outside_the_pack(device):
    statuses = device.statuses(bit_flips(SMALL), mend=True)
    assert statuses.count("OK") > 500 and statuses.count("DAMAGED") > 500


def test_an_unsound_structure_is_damaged_whatever_the_checksums(device):
    end = len(WORDS)
    packs = [
        with_fields(SMALL, words=end + (1 << 30)),  # its size in bytes wraps to the right one
        with_fields(SMALL, words=0),
        with_fields(SMALL, size=3),
        with_fields(SMALL, count=field(SMALL, "rows") + 1),
        with_fields(SMALL, rows=1 << 31),
        with_words(SMALL, {-1: 0x41414141}),  # a name would have no end
        with_words(SMALL, {0: WORDS[0] & 1023 | end << 10}),
        with_words(SMALL, {0: WORDS[0] | 15 << 5}),  # more axes than a descriptor holds
        with_words(SMALL, {0: WORDS[0] | 31}),  # no such dtype
        with_words(SMALL, {FC + 2: 3}),  # a row more than there are bytes for
        with_words(SMALL, {FC + 2: 2 + (1 << 30)}),  # the same, though the product wraps to fit
        with_words(SMALL, {FC: 0, FC + 2: 1 << 31, FC + 3: 1 << 31}),
        with_words(SMALL, {FC_OFFSET: len(SMALL) - 20}),
        with_words(SMALL, {FC_OFFSET: 2**32 - 16}),
        with_words(SMALL, {FC_OFFSET: WORDS[FC_OFFSET] + 2}),  # a float that is not aligned
        with_words(SMALL, {LEVELS - 1: WORDS[LEVELS - 1] & ~(7 << 12)}),  # indices of no bits
    ]
    assert device.statuses(packs, mend=True) == ["DAMAGED"] * len(packs)
    doubles = with_words(with_fields(SMALL, alignment=4), {3: WORDS[3] & ~31 | 18})
    assert device.statuses([doubles], skew=8, mend=True) == ["OK"]
    assert device.statuses([doubles], skew=4, mend=True) == ["DAMAGED"]


def test_parts_of_the_wrong_kind_are_safe_to_use(device):
    packs = [
        with_words(SMALL, {BLOCKED - 1: 4, BLOCKED - 2: 8}),  # a palette for 8-bit elements
        with_words(SMALL, {LEVELS - 2: 5}),  # indices as their own palette
        with_words(SMALL, {BLOCKED - 2: 1}),  # a scalar for scales
        with_words(SMALL, {BLOCKED - 1: WORDS[BLOCKED - 1] | 15 << 16}),  # too many terms
        with_fields(SMALL, slots=0),
    ]
    assert device.statuses(packs, mend=True) == ["OK"] * len(packs)


def test_no_offset_or_missing_nul_leads_outside_a_tensor_of_strings(device):
    project = Project(device.folder)
    project.write("tensors: [{name: s, values: [ab, '', cdefghijkl], dtype: string}]")
    pack = pack_of(project)
    data = range(INDEX + 4 * field(pack, "words"), len(pack) - 4)
    packs = [put(pack, at, bytes([byte])) for at in data for byte in (0, 3, 13, 28, 255)]
    assert set(device.statuses(packs, field(pack, "schema"), mend=True)) == {"OK"}
    assert "DAMAGED" in device.statuses(bit_flips(pack), field(pack, "schema"), mend=True)
    assert int(device.run("flaky", pack)[0]) > 50


def test_each_failed_read_is_reported_by_the_call_that_made_it(device):
    assert int(device.run("flaky", SMALL)[0]) > 400


def test_flash_that_changes_behind_the_callback_is_not_overrun(device):
    assert int(device.run("changing", SMALL)[0]) > 500


def test_a_pack_answers_as_its_linked_table_does(device):
    assert device.run("twins", device.rich) == ["same"]


def test_the_tests_above_take_every_branch_of_the_runtime(device):
    need("llvm-profdata", "llvm-cov")
    for name, test in globals().items():
        if name.startswith("test_") and "every_branch" not in name and "fuzz" not in name:
            test(device)
    run(["llvm-profdata", "merge", *device.folder.glob("*.profraw"), "-o", "all"], device.folder)
    report = json.loads(run("llvm-cov export device -instr-profile all", device.folder))["data"][0]
    lines = (RUNTIME / "paramgen.c").read_text().splitlines()
    missed = [
        f"{function['name']}: {line}:{column}: {lines[line - 1].strip()} ({true}, {false})"
        for function in report["functions"]
        for line, column, _, _, true, false, *_ in function["branches"]
        if not (true and false)
    ]
    assert not missed, "\n".join(missed)
    totals = report["totals"]
    assert totals["branches"]["count"] > 200 and totals["branches"]["percent"] == 100


def test_a_short_fuzz_finds_nothing(tmp_path):
    """For a long one, run this test's `fuzz corpus -max_total_time=600`."""
    need("clang")
    sources = HERE / "fuzz.c", RUNTIME / "paramgen.c"
    run([*CLANG, "-fsanitize=fuzzer", f"-I{RUNTIME}", *sources, "-o", "fuzz"], tmp_path)
    (tmp_path / "corpus").mkdir()
    shutil.copy(FIXTURE / "v1-little.pack", tmp_path / "corpus")
    assert "Done 3000 runs" in run("./fuzz corpus -seed=1 -runs=3000", tmp_path)
