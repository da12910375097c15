"""Records from values, JSON and tables."""

import ctypes
import random
import re

import numpy as np
import openpyxl
import pytest

import paramgen
from tests.support.tools import need

FIELDS = "fields: {gain: {dtype: float32, unit: V}, offset: int16}"
ROWS = [(1.5, -3), (2.25, 40)]


def entry(project, keys, file="u.csv", content=None):
    if content is not None:
        (project.folder / file).write_bytes(content.encode() if type(content) is str else content)
    return project.write(f"tensors: [{{name: u, file: {file}, {keys}}}]")


@pytest.mark.parametrize(
    "content",
    [
        "serial,gain,offset\nA1,1.5,-3\nA2,2.25,40\n",
        "\ufeffOffset;Note;Gain;Serial\r\n-3;one, two;1,5;A1\r\n40;;2,25;A2\r\n;;;\r\n",
        'Line 3\n\nserial\tgain\toffset\tby\nA1\t1.5\t-3\t"J\nK"\nA2\t2.25\t40\tn/a\n'.encode(
            "utf-16"
        ),
        'sep=,\nserial,gain,offset\n,V,[LSB]\nA1,"1,5",-3\nA2,"2,25",40\n',
        "serial,gain,offset\n,m/s2,mV\nA1,1.5,-3\nA2,2.25,40\n",
        "# serial gain offset\nA1 1.5 -3\nA2   2.25 0x28\n",
        "serial,gain,offset,note\nA1,1.5,-3,probe #2\n# retested\nA2,2.25,40,größe".encode(
            "cp1252"
        ),
    ],
)
def test_a_table_as_people_save_it_gives_its_rows(project, content):
    assert entry(project, FIELDS, content=content).load()["u"].array().tolist() == ROWS
    one = entry(project, f"{FIELDS}, where: {{serial: A2}}").load()["u"]
    assert (one.dtype, one.shape, one.array().tolist()) == ("record", (), ROWS[1])


def test_a_workbook_gives_its_rows(project):
    book = openpyxl.Workbook()
    for row in ["Units"], [], ["serial", "gain", "offset"], [41, 1.5, -3], [42, 2.25, 40]:
        book.active.append(row)
    book.save(project.folder / "u.xlsx")
    for keys, expected in {
        "": ROWS,
        ", where: {serial: '0042'}": ROWS[1],
        ", cells: 'B3:C4'": ROWS[:1],
        ", cells: 'B5:C5'": ROWS[1:],
        ", header: 4": ROWS[1:],
    }.items():
        assert entry(project, FIELDS + keys, "u.xlsx").load()["u"].array().tolist() == expected
    error = entry(project, "fields: {gain: {dtype: f32, range: [0, 2]}}", "u.xlsx").error()
    assert "2.25 at index [1], from u.xlsx, sheet 'Sheet', cell B5," in error


def test_an_array_takes_a_column_for_each_element(project):
    fields = "fields: {k: {dtype: q7, shape: 2}, on: {dtype: bool, column: In use}}"
    tensor = entry(project, fields, content="k[1],in use,k_0\n0.5,TRUE,-1\n0,no,0.25").load()["u"]
    assert tensor.array()["k"].tolist() == [[-128, 64], [32, 0]]
    assert tensor.values()["k"].tolist() == [[-1, 0.5], [0.25, 0]]
    assert tensor.values()["on"].tolist() == [True, False]


def test_only_the_chosen_row_needs_its_values(project):
    content = "serial,gain,offset\nA1,,\nA2,2.25,40\n"
    assert entry(project, f"{FIELDS}, where: {{serial: A2}}", content=content).load()["u"].nbytes


@pytest.mark.parametrize(
    ("keys", "file", "content", "message"),
    [
        ("", "u.csv", "gain,offest\n1,2", r"u.csv:1: no column is titled 'offset'.*'offest'"),
        ("", "u.csv", "gain,offset,gain\n1,2,3", r"columns \[0, 2\] are all titled 'gain'"),
        ("", "u.csv", "gain,offset\n1,2\n,3", "u.csv:3: the field 'gain' is empty"),
        ("", "u.csv", "gain,offset\nN/A,N/A\n1,3", "u.csv:2: the field 'gain' is 'N/A'"),
        ("", "u.csv", "gain,offset\n1,2\n1,5,3", "u.csv:3: this row has 3 cells"),
        ("", "u.csv", 'gain,offset\n"1,500",2', "may mark decimals or thousands"),
        ("", "u.csv", "s,gain,offset\nA1,bad,bad\nA2,1,3", "u.csv:2: the field 'gain' is 'bad'"),
        ("", "u.csv", "gain,offset\n", "no rows below"),
        ("", "u.csv", "gain,offset\n1,2.5", "'u.offset'.* not a whole number"),
        (", columns: [0]", "u.csv", "gain,offset\n1,2", "`columns` does not apply"),
        (", where: {s: 3}", "u.csv", "s,gain,offset\n1,1,2", "no record has s '3'"),
        (", where: {s: 1}", "u.csv", "s,gain,offset\n1,1,2\n1,3,4", "2 records .*row 2 and row 3"),
        (", dtype: int8", "u.csv", "gain,offset\n1,2", "holds records; remove it, or put it on"),
        ("", "u.json", '[{"gain": 1, "offset": 2}, {"gain": 1}]', "record 1: .* field 'offset'"),
        ("", "u.json", '{"gain": 1, "offset": 2, "gian": 1}', "unknown field 'gian'; did you"),
        ("", "u.json", '{"gain": 1, "offset": 2, "gain": 3}', "'gain' is given twice"),
        ("", "u.json", '{"gain": [1], "offset": null}', r"'gain' has shape \[\], but"),
        ("", "u.json", "[]", "there are no records"),
        ("", "u.json", "[1]", "a record maps its fields"),
        ("", "u.wav", "RIFF", "records come from a table or from JSON"),
    ],
)
def test_a_bad_source_is_refused(project, keys, file, content, message):
    assert re.search(message, entry(project, FIELDS + keys, file, content).error())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("fields: {int: int8}, values: {int: 1}", "reserves the name 'int'"),
        ("fields: {a: int8, A: int8}, values: {a: 1, A: 1}", "share their macros"),
        ("fields: {a: int4}, values: {a: 1}", "a field cannot be int4"),
        ("fields: {a: {dtype: int8, shape: [-1]}}, values: {a: [1]}", "give each size"),
        ("fields: {}, values: {}", "`fields` is empty"),
        ("dtype: int8, values: {a: 1}", "needs `fields`"),
        ("dtype: int8, values: [1], where: {a: 1}", "needs `fields`"),
        (
            "fields: {a: {dtype: int8, monotonic: increasing}}, values: [{a: 2}, {a: 1}]",
            "follows 2",
        ),
        ("fields: {a: {dtype: f32, range: [0, 2]}}, values: {a: nan}", r"nan, from m.yaml:1:\d+,"),
        ("fields: {a: int8}, values: {a: 1}}, {name: u_t, values: 1, dtype: i8", "C name m_u_t"),
    ],
)
def test_a_bad_entry_is_refused(project, keys, message):
    assert re.search(message, project.write(f"tensors: [{{name: u, {keys}}}]").error())


def test_avr_has_no_float64_field(project):
    project.write("tensors: [{name: u, fields: {a: float64}, values: {a: 1}}]")
    assert "float64 field 'a'" in project.error("avr")


def test_the_header_follows_the_fields_and_not_the_values(project):
    def header(fields, content):
        entry(project, fields, "u.json", content).write(
            f"{project.manifest.read_text()}\npacks: only"
        )
        return (project.build().out / "m.h").read_text()

    def schema(fields):
        return re.search(r"SCHEMA (\w+)", header(fields, '{"a": 0, "b": 0}'))[1]

    fields = "fields: {a: int16, b: int16}"
    assert header(fields, '{"a": 1, "b": 2}') == header(fields, '{"b": 7, "a": 8}')
    others = "b: int16, a: int16", "a: q15, b: int16", "a: q8.8, b: int16", "a: q4.12, b: int16"
    assert len({schema(fields), *(schema(f"fields: {{{each}}}") for each in others)}) == 5
    assert schema(fields) == schema("fields: {a: {dtype: int16, unit: V}, b: int16}, doc: New")


def test_a_broad_override_only_places_records_and_strings(project):
    project.write("""
tensors:
  - {name: u, fields: {a: int8}, values: {a: 1}}
  - {name: s, dtype: string, values: [a]}
  - {name: w, dtype: int8, values: [1]}
overrides: {select: "*", dtype: float16, rounding: even, section: .qspi}""")
    assert [tensor.dtype for tensor in project.load().values()] == ["record", "string", "float16"]
    assert (project.build().out / "m.h").read_text().count("in .qspi") == 3


@pytest.mark.parametrize(
    ("order", "base"),
    [("little", ctypes.LittleEndianStructure), ("big", ctypes.BigEndianStructure)],
)
def test_random_records_have_the_bytes_that_ctypes_gives(project, order, base):
    need("powerpc-linux-gnu-gcc")
    rng = random.Random(order)
    types = {name: getattr(ctypes, f"c_{name}") for name in ("int8", "uint16", "int32", "uint64")}
    types |= {"float32": ctypes.c_float, "float64": ctypes.c_double}
    for _ in range(12):
        fields = {f"f{n}": (rng.choice(list(types)), rng.randint(1, 3)) for n in range(4)}
        values = {name: rng.sample(range(128), size) for name, (_, size) in fields.items()}
        spec = {name: {"dtype": dtype, "shape": size} for name, (dtype, size) in fields.items()}
        project.write(
            f"tensors: [{{name: u, fields: {spec}, values: {values}}}]\n"
            f"targets: {{t: {{cc: {'powerpc-linux-gnu-gcc' if order == 'big' else 'gcc'}}}}}"
        )
        members = [(name, types[dtype] * size) for name, (dtype, size) in fields.items()]
        expected = type("Record", (base,), {"_fields_": members})(*map(tuple, values.values()))
        tensor = paramgen.load(project.manifest)["u"]
        assert tensor.tobytes() == bytes(expected)
        assert np.array_equal(tensor.array()["f3"], values["f3"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A1,1.5,2,ok\nA2,1,25,4,", "stray ','"),
        ("#1,1,2,\nA3,5,6,", "also a comment"),
        ("%RH,1,2,\nA3,5,6,", "also a comment"),
        ("A1,1,2,/* a\nA2,3,4,b */\nA3,5,6,", "also a comment"),
        ("A1,1,2,\nserial,offset,gain,note\nA2,3,4,", "titles differ"),
        ("A1,1,2,\nA2,3,4,\nTotal,4,6,", "is this 'Total' a record"),
    ],
)
def test_a_row_that_could_be_misread_is_refused(project, rows, message):
    assert message in entry(project, FIELDS, content=f"serial,gain,offset,note\n{rows}\n").error()


def test_joined_logs_remarks_and_quoted_serials_are_read(project):
    content = 'serial,gain,offset\n"#1",1.5,-3\n# day 2\nserial,gain,offset\nA2,2.25,40\n'
    assert entry(project, FIELDS, content=content).load()["u"].array().tolist() == ROWS


def test_a_column_is_not_chosen_by_its_position(project):
    fields = "fields: {gain: {dtype: int8, column: 1}}"
    assert "takes a title" in entry(project, fields, content="serial,gain\nA1,1\nA2,2\n").error()
