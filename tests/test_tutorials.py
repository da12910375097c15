"""The tutorial and the short how-to pages, as a reader follows them."""

from tests.support.docs import blocks, check_transcript
from tests.support.tools import need, run


def test_the_tutorial_prints_what_it_shows(tmp_path):
    need("cc")
    page = "docs/tutorial.md"
    for name, language in {"thermistor.csv": "csv", "cal.yaml": "yaml", "main.c": "c"}.items():
        (tmp_path / name).write_text(blocks(page, language)[0])
    first, *others = blocks(page, "console")
    check_transcript(first, tmp_path)
    header = (tmp_path / "generated" / "cal.h").read_text()
    assert blocks(page, "h")[0] in header
    for block in others:
        check_transcript(block, tmp_path)
    assert (tmp_path / "generated" / "cal.h").read_text() == header


def test_xxds_names_are_kept_and_committed_files_are_checked(tmp_path):
    page = "docs/replace-xxd.md"
    (tmp_path / "logo.png").write_bytes(b"Logo")
    for name, language in {"assets.yaml": "yaml", "kws.yaml": "yaml", "main.c": "c"}.items():
        (tmp_path / name).write_text(blocks(page, language)[0])
    assert run(["sh", "-ec", blocks(page, "sh")[0]], tmp_path).endswith(
        "4 bytes, starting with L\n"
    )

    generate, check = blocks("docs/existing-build.md", "sh")
    assert "up to date" in run(["sh", "-ec", generate + check], tmp_path)
    (tmp_path / "logo.png").write_bytes(b"New!")
    assert "kws_data.c differs" in run(check, tmp_path, status=1)
