import numpy as np
import pytest

from tests.support.platforms import PLATFORMS

M4 = PLATFORMS["m4"].words
SIZES = {f"t{n}": np.full(100 * n, n, "i1") for n in range(1, 8)}
TENSORS = "tensors: [{file: w.npz}]\n"
FAR = "overrides: [{select: 't[67]', section: .qspi}]\n"


@pytest.fixture(autouse=True)
def weights(project):
    np.savez(project.folder / "w.npz", **SIZES)


def test_going_over_names_the_excess_and_the_largest_tensors(project):
    assert project.write(f"{TENSORS}lookup: none\nbudget: 2K").error("m4").splitlines() == [
        "m.yaml:3:9: error: target 'host' takes 2,844 bytes, 796 over its budget of 2,048; "
        "raise `budget`, or shrink the largest with `dtype` or `exclude`:",
        *(f"    {n}00  't{n}'" for n in (7, 6, 5, 4, 3)),
        "    300  2 more",
        "     44  padding",
    ]


@pytest.mark.parametrize("emit", ["object", "c", "asm", "llvm"])
def test_the_budget_is_the_reports_total_to_the_byte(project, report, emit):
    project.write(TENSORS + FAR)
    total = report("--cc", *M4)["total"]
    assert ", 1 over its" in project.write(f"{TENSORS}{FAR}budget: {total - 1}").error("m4", emit)
    project.write(f"{TENSORS}{FAR}budget: {total}").build("m4", emit)
    assert (project.out / "m.h").exists()


def test_each_section_has_its_own_budget(project):
    message = project.write(f"{TENSORS}{FAR}budget: {{.rodata: 4K, .qspi: 1K}}").error()
    assert "takes 1,308 bytes in .qspi, 284 over" in message
    assert ".rodata" not in message and "'t5'" not in message
    message = project.write(f"{TENSORS}{FAR}budget: {{.rodata: 1K, .qspi: 1K}}").error()
    assert "in .rodata" in message and "in .qspi" in message and "the lookup table" in message


def test_a_sections_budget_covers_its_subsections(project):
    text = f"{TENSORS}{FAR.replace('.qspi', '.qspi.weights')}budget: {{.qspi: 1K}}"
    assert "1,308 bytes in .qspi," in project.write(text).error()


def test_each_target_has_its_own_budget(project):
    project.write(f"{TENSORS}budget: 1K\ntargets: {{small: {{}}, large: {{budget: 4K}}}}")
    assert "target 'small' takes" in project.error(target="small")
    assert (project.build(target="large").out / "m.h").exists()


def test_a_budget_for_a_misspelt_section_is_refused(project):
    assert "did you mean '.qspi'?" in project.write(f"{TENSORS}{FAR}budget: {{.qpsi: 1M}}").error()


def test_shared_bytes_count_once(project):
    twins = "tensors: [{name: a, file: x.npy}, {name: b, file: x.npy}]\nlookup: none\nbudget: 1023"
    assert "takes 1,024 bytes" in project.write(twins, x=np.arange(256, dtype="f4")).error()


@pytest.mark.parametrize("form", [(), ("--hex", "0x1000")])
def test_a_pack_must_fit_too(project, cli, form):
    project.write(f"{TENSORS}packs: only")
    cli("pack", "m.yaml", "-o", "whole.pack")
    size = (project.folder / "whole.pack").stat().st_size
    project.write(f"{TENSORS}packs: only\nbudget: {size - 1}")
    message = cli("pack", "m.yaml", "-o", "p", *form, status=1)
    assert f"the pack of target 'host' takes {size:,} bytes, 1 over" in message
    assert not (project.folder / "p").exists()
    project.write(f"{TENSORS}packs: only\nbudget: {size}")
    cli("pack", "m.yaml", "-o", "p", *form)


def test_a_report_shows_the_excess_and_does_not_fail(project, cli):
    project.write(f"{TENSORS}lookup: none\nbudget: 2K")
    assert "OVER by 796" in cli("report", "m.yaml")
