"""`--bindings rust`, through cargo and rustc."""

import os
import sys

import numpy as np
import pytest

import paramgen
from paramgen.core.dtypes import DTYPES
from paramgen.emit.rust.types import of_element
from tests.network import writer
from tests.network.test_interface import streaming
from tests.support.docs import blocks
from tests.support.tools import need, run

PAGE = "docs/rust.md"
PATH = {"PATH": f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"}
EVERYTHING = """
model: {file: model.tflite}
tensors:
  - {name: w, values: [[1, -2], [3, 4]], dtype: int8, quantize: {scale: 0.5}, axes: true}
  - {name: blob, file: blob.raw}
  - {name: words, values: [é, "*/ /*"], dtype: string, doc: "*/ \\n x"}
  - {name: p, values: [1, 2, 2], dtype: float16, palette: {bits: 2}}
  - {name: keyword, values: [], dtype: uq4.4, symbol: match}
  - {name: units, fields: {type: uint8, gain: float64}, values: [{type: 1, gain: 2.5}]}
""" + "".join(f"  - {{name: of_{name}, values: [0, 0, 0], dtype: {name}}}\n" for name in DTYPES)
SHOWS = """
    println!("{:?} {:?} {:?}", GET(m_w), GET(m_w_scale), GET(m_units)[0].type_);
    println!("{:?} {:?} {:?}", GET(m_units)[0].gain, GET(m_of_int4), GET(match_));
"""


def outputs(folder, runs):
    results = writer.reference(folder / "model.tflite", [[np.full((1, 6), 10, np.int8)]] * runs)
    return [str(each[0].ravel().tolist()) for each in results]


def test_cargo_builds_the_manuals_crate_and_a_changed_dtype_stops_it(tmp_path):
    need("cargo", "cc", "ar")
    crate = tmp_path / "my crate"
    (crate / "src").mkdir(parents=True)
    streaming(crate / "model.tflite")
    manifest = blocks(PAGE, "yaml")[0]
    files = dict(zip(["build.rs", "src/main.rs"], blocks(PAGE, "rust"), strict=True))
    files["Cargo.toml"] = '[package]\nname = "cal"\nversion = "1.0.0"\nedition = "2021"\n'
    for name, text in (files | {"cal.yaml": manifest}).items():
        (crate / name).write_text(text)

    def cargo(status=0):
        return run("cargo run --quiet --offline", crate, status, PATH).splitlines()

    assert cargo() == ['0.25 0.75 Some("yes")', *outputs(crate, 1)]
    (crate / "cal.yaml").write_text(manifest.replace("0.25]", "0.125]"))
    assert cargo()[0].startswith("0.125 ")
    (crate / "cal.yaml").write_text(manifest.replace("q15", "q8.8"))
    assert "error" in cargo(status=101)[0]


@pytest.mark.parametrize("packs", ["none", "fallback"])
def test_every_kind_of_item_is_read_with_and_without_packs(project, packs):
    need("rustc")
    folder = project.folder
    streaming(folder / "model.tflite")
    (folder / "blob.raw").write_bytes(b"abc")
    project.write(f"packs: {packs}\n{EVERYTHING}")
    paramgen.build(project.manifest, folder, bindings="rust", cc=["gcc", "-fPIC"])
    paramgen.pack(project.manifest, folder / "m.pack")
    (folder / "lib.rs").write_text('#![no_std]\ninclude!("m.rs");\n')
    run("rustc -D warnings --edition 2024 --crate-type lib --emit metadata lib.rs", folder)

    if packs == "none":
        start, model = "", "Model::new(&mut arena)"
        shows = SHOWS.replace("GET(", "(") + 'println!("{:?} {:?}", m_blob(), m_words_at(0));'
    else:
        model = "Model::with_weights(&mut arena, &w)"
        start = """
            #[repr(align(16))] struct Flash<T>(T);
            let flash = &Flash(*include_bytes!("m.pack")).0;
            assert!(Weights::open(&flash[..200]).is_err());
            assert!(Weights::linked().m_words_at(2).is_none());
            let w = Weights::open(flash).unwrap();"""
        shows = SHOWS.replace("GET(", "get!(")
        shows += 'println!("{:?} {:?}", w.m_blob().unwrap(), w.m_words_at(0));'
        start += "macro_rules! get { ($name:ident) => { w.$name().unwrap() } }"
    (folder / "main.rs").write_text(f"""
        include!("m.rs");
        #[allow(unused_parens)]
        fn main() {{
            {start} {shows}
            let mut arena = m_arena::new();
            let mut model = {model}.unwrap();
            for _ in 0..3 {{
                model.input0().fill(10);
                model.run().unwrap();
                println!("{{:?}}", model.output0());
            }}
            assert!(model.input0_quantization().scale > 0.0);
        }}""")
    run("gcc -fPIC -c m.c paramgen.c", folder)
    run("ar rcs libm_c.a m.o m_data.o paramgen.o", folder)
    run("rustc --edition 2021 main.rs -L . -l static=m_c", folder)
    assert run("./main", folder).splitlines() == [
        "[[2, -4], [6, 8]] [0.5] 1",
        "2.5 [Int4(0), Int4(0)] []",
        '[97, 98, 99] Some("é")',
        *outputs(folder, 3),
    ]


def test_no_two_dtypes_share_a_type():
    assert len(set(map(of_element, DTYPES.values()))) == len(DTYPES)
