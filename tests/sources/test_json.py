import pytest

from tests.support.reading import error_of, load, read, refusal


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "w.json").write_text(text, "utf-8")
        return tmp_path / "w.json"

    return write


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeff[[1, 2.5], [3, 4]]", {"w": [[1.0, 2.5], [3.0, 4.0]]}),
        ("[18446744073709551615, 9007199254740993.0]", {"w": [2**64 - 1, 2**53 + 1]}),
        ("[true, false]", {"w": [1, 0]}),
        ("[[], []]", {"w": [[], []]}),
        ("[-Infinity, -0.0]", {"w": [float("-inf"), -0.0]}),
        ('{"b": 2, "a": {"x": [1]}, "l": [{"w": [3]}]}', {"b": 2, "a.x": [1], "l.0.w": [3]}),
        ('{"w": [[[1, 2]], [3, 4]]}', {"w.0": [[1, 2]], "w.1": [3, 4]}),
        ("[[[1], [2, 3]], [4]]", {"w.0.0": [1], "w.0.1": [2, 3], "w.1": [4]}),
    ],
)
def test_arrays_and_objects_of_them_are_read_exactly(write, text, expected):
    found = {name: array.tolist() for name, array in load(write(text)).items()}
    assert repr(found) == repr(expected)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ('"text"', "a string"),
        ("[1, null]", "null as item 1"),
        ("[1, [2]]", "a list as item 1"),
    ],
)
def test_what_is_not_an_array_of_numbers_is_refused_by_name(write, value, words):
    tensors = read(write(f'{{"odd": {value}, "fine": [1]}}'))
    assert words in refusal(tensors["odd"])
    assert not refusal(tensors["fine"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[1,\n 2,]", "w.json:2:"),
        ("[1e999]", "beyond the range"),
        ("[" * 99 + "]" * 99, "limit of 64"),
        ("[" * 999_999, "limit of 64"),
        ('{"a":' * 99 + "1" + "}" * 99, "limit of 64"),
    ],
    ids=range(5),
)
def test_wrong_json_is_an_error(write, text, words):
    assert words in error_of(write(text))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_read(tmp_path, encoding):
    (tmp_path / "w.json").write_text('\ufeff{"é": [1, 2]}', encoding)
    assert load(tmp_path / "w.json")["é"].tolist() == [1, 2]
