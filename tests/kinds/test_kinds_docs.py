"""The snippets of the pages on records, strings and images."""

import gzip

import pytest
from PIL import Image

from tests.support.docs import blocks


@pytest.mark.parametrize("page", ["docs/records.md", "docs/strings.md"])
def test_the_c_snippet_holds(project, page):
    (project.folder / "units.csv").write_text(blocks("docs/records.md", "csv")[0])
    project.write("name: cal\n" + blocks(page, "yaml")[0])
    body = blocks(page, "c")[0].replace('#include "cal.h"', "").replace("assert", "CHECK")
    start = '#include <string.h>\n#include "console.h"\n#include "m.h"\n'
    assert project.run(f'{start}int main(void) {{ {body} puts("ok"); }}') == "ok\n"


def test_the_images_manifest_loads(project):
    logo = Image.new("RGBA", (9, 1))
    logo.putpixel((0, 0), (255, 0, 0, 255))
    logo.save(project.folder / "logo.png")
    (project.folder / "index.html").write_text("<p>hello")
    tensors = project.write(blocks("docs/images.md", "yaml")[0]).load()
    assert tensors["logo"].array().tolist() == [[0xF800] + [0] * 8]
    assert tensors["icon"].tobytes() == b"\x7f\x80"
    assert gzip.decompress(tensors["page"].tobytes()) == b"<p>hello"
