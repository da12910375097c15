"""Packs in running programs."""

import numpy as np
import pytest

import paramgen
from tests.packs.packs import FIXTURE, STATUSES, field, pack_of, write_rich
from tests.support.example import EXAMPLE, copy_example, numpy_predictions, printed_predictions
from tests.support.platforms import PLATFORMS
from tests.support.project import parse_dump
from tests.support.samples import stored_bytes
from tests.support.tools import run

# Dumps the pack twice: mapped, and then through a callback.
MAIN = """#include <string.h>
#include "m.h"
static const unsigned char flash[] __attribute__((aligned(16))) = {BYTES};
static paramgen_table pack;
#define TABLE (&pack)
#define main dump_pack
#include "dump.c"
#undef main
static int fetch(void *base, uint32_t at, void *dst, size_t n) {
    return !memcpy(dst, (char *)base + at, n);
}
int main(void) {
    CHECK(!paramgen_open(&pack, flash, sizeof flash, SCHEMA) && !paramgen_check_pack(&pack));
    dump_pack();
    CHECK(!paramgen_open_reader(&pack, fetch, (void *)flash, sizeof flash, SCHEMA));
    CHECK(!paramgen_check_pack(&pack));
    return dump_pack();
}"""


def dump_pack(project, pack, platform, schema="M_TENSORS_SCHEMA"):
    main = MAIN.replace("BYTES", ",".join(map(str, pack))).replace("SCHEMA", schema)
    mapped, done, read = project.run(main, platform).partition("done\n")
    assert read == mapped + done, (mapped + read)[-300:]
    return parse_dump(read)


@pytest.mark.parametrize("platform", ["m0", "powerpc"])
def test_every_tensor_reads_right_from_a_pack_mapped_or_not(project, platform):
    arrays = write_rich(project)
    project.write(project.manifest.read_text("utf-8").replace("fallback", "only"))
    dumped = dump_pack(project, pack_of(project, platform), platform)
    tensors = project.load()
    assert list(dumped) == list(tensors)
    for name, (dtype, array) in arrays.items():
        expected = stored_bytes(array, PLATFORMS[platform].byteorder)
        assert (dumped[name].dtype, dumped[name].shape) == (dtype, array.shape)
        assert dumped[name].data == expected
    for name in tensors.keys() - arrays.keys():
        values = tensors[name].values().astype("f4").reshape(-1)
        np.testing.assert_array_equal(dumped[name].floats, values[:512], name)


@pytest.mark.parametrize(
    ("platform", "order", "schema"), [("gcc", "little", 0xFC65B2CB), ("powerpc", "big", 0xDCF4C572)]
)
def test_the_kept_packs_of_version_1_open(project, platform, order, schema):
    project.write((FIXTURE / "v1.yaml").read_text().partition("targets:")[0])
    pack = (FIXTURE / f"v1-{order}.pack").read_bytes()
    dumped = dump_pack(project, pack, platform, hex(schema))
    assert {name: t.floats is None or t.floats.tolist() for name, t in dumped.items()} == {
        "fc.weight": [1.5, -2, 0.25, 4, 5, 6],
        "count": [16909060],
        "nibbles": [1, -2, 3],
        "nothing": [],
        "blocked": [127, 254, -1, 4, -508, 63.5, 8, 1],
        "levels": [7, 0.5, 3, 7, 2],
    }


def test_firmware_in_the_field_takes_packs_from_this_release(tmp_path):
    paramgen.pack(FIXTURE / "v1.yaml", tmp_path / "new.pack", "little")
    assert field((tmp_path / "new.pack").read_bytes(), "schema") == 0xFC65B2CB


def test_the_example_runs_new_weights_and_falls_back_from_bad_ones(tmp_path):
    m4, folder = PLATFORMS["m4"].require(), copy_example(tmp_path / "example")
    run("scons -Q build/m4/digits.elf build/m4/digits.pack", folder)
    firmware = folder / "build" / "m4" / "digits.elf"

    def pack(label, weights):
        np.savez(folder / "digits.npz", **weights)
        paramgen.pack(folder / "digits.yaml", folder / "new.pack", "m4", label=label)
        return (folder / "new.pack").read_bytes()

    def boot(content):
        (firmware.parent / "flash").write_bytes(content + b"\xff" * 4096)
        output = m4.execute(firmware, "-device loader,file=flash,addr=0x21800000,force-raw=on")
        return output, *printed_predictions(output)

    linked, first = numpy_predictions("m4"), (firmware.parent / "digits.pack").read_bytes()
    output, predictions = boot(first)
    assert 'weights: pack "example"' in output and predictions == linked

    seen = {linked}
    for seed in 1, 2:
        second = pack(f"seed {seed}", retrained(seed))
        output, predictions = boot(second)
        assert f'weights: pack "seed {seed}"' in output and predictions not in seen
        assert predictions == numpy_predictions("m4", folder / "digits.npz")
        seen.add(predictions)

    cut = second[:5000].ljust(len(second), b"\xff")
    for content, status in (pack("", retrained(3, 64)), "WRONG_SCHEMA"), (cut, "INCOMPLETE"):
        output, predictions = boot(content)
        assert f"refused with status {STATUSES.index(status)}\nweights: linked" in output
        assert predictions == linked
    assert "refused" not in boot(b"")[0]


def retrained(seed, hidden=96):
    """A classifier like the example's: random features, and least squares on half the samples."""
    samples, rng = np.load(EXAMPLE / "samples.npz"), np.random.default_rng(seed)
    weight, bias = rng.normal(0, 0.2, (hidden, 64)), rng.normal(0, 0.1, hidden)
    features = np.maximum(samples["images"][::2] / 16 @ weight.T + bias, 0)
    wanted = features.T @ np.eye(10)[samples["labels"][::2]]
    output = np.linalg.solve(features.T @ features + np.eye(hidden), wanted).T
    names = "hidden.weight", "hidden.bias", "output.weight", "output.bias"
    arrays = weight, bias, output, np.zeros(10)
    return {name: np.ascontiguousarray(a, "f4") for name, a in zip(names, arrays, strict=True)}
