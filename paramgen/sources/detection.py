"""What the start of a file says about it, where its suffix does not settle that."""

from __future__ import annotations

import codecs
import re
from typing import NamedTuple

from paramgen.sources.source import Source

_TEXT = rb"(?=[\t-\r\x1a -\xff]*\Z)"
_NUMBER_ROW = rb"[-+\[{(.\" \t]*\d[-+\[\]{}().,;|\" \t\dxa-fA-F]*"
NUMBERS = (  # text throughout, with a line of nothing but numbers and a remark, or a list of them
    _TEXT + rb"(?:(?:.*[\r\n])?" + _NUMBER_ROW + rb"(?:[\r\n]|\x1a?\Z|(?<=\s)(?:[#%!]|//|/\*))"
    rb"|(?:.*=)?\s*[\[{][-+\[{.\s]*\d)"
)
C_ARRAY = (  # a type, a name, sizes and an opening brace
    _TEXT + rb".*\w[ \t]+\w+\s*(?:\[[^\[\]]*\]\s*)+(?:\w+\s*)?=\s*\{"
)


class Foreign(NamedTuple):
    """A format that is not read. It is known by a suffix, by a signature, or by both together."""

    what: str
    advice: str
    suffixes: str = ""
    signature: bytes = b""
    is_whole_model: bool = True  # a runtime on the device takes the file as it is

    def __str__(self) -> str:
        whole = ", or embed the whole file with `format: raw`" * self.is_whole_model
        return f"it is {self.what}, which is not read; {self.advice}{whole}"


_SOURCE_MODEL = "name the ONNX, TFLite or PyTorch file that it was made from"
_SIZE = rb"[\x80-\xff]{,9}[\0-\x7f]"  # of a protobuf field
NCNN = Foreign(
    "an ncnn model", "name the .pnnx.param or the ONNX file that it was made from", ".param",
    rb"7767517\s+\d+ +\d+\s+[A-Z][A-Za-z]*\s",
)  # fmt: skip
FOREIGN = (
    Foreign(
        "a memory initialisation file (.mif)",
        "write one word on each line of a .mem file, and give their `radix`",
        signature=_TEXT + rb"(?i:.*\bDEPTH\s*=.*\bCONTENT\b.{,200}\bBEGIN\b)",
        is_whole_model=False,
    ),
    Foreign(
        "a frozen TensorFlow graph or a SavedModel",
        "convert it to .tflite with tf.lite.TFLiteConverter, or to .onnx with tf2onnx",
        ".pb",
        rb"\x0a"
        + _SIZE
        + rb"\x0a"
        + _SIZE
        + rb"[ -~]+\x12.[A-Z_]\w|\x08\x01\x12"
        + _SIZE
        + rb"\x0a",
        is_whole_model=False,
    ),
    NCNN,
    Foreign("a darknet model", "convert it with its .cfg to ONNX", ".weights"),
    Foreign("an ExecuTorch program", _SOURCE_MODEL, ".pte .ptd"),
    Foreign("an MNN model", _SOURCE_MODEL, ".mnn"),
    Foreign("an ONNX Runtime model", _SOURCE_MODEL, ".ort"),
    Foreign("a Paddle Lite or Acuity model", _SOURCE_MODEL, ".nb"),
    Foreign("a Caffe model", "convert it to ONNX", ".caffemodel"),
    Foreign("a Core ML model", _SOURCE_MODEL, ".mlmodel"),
    Foreign(
        "a model that is compiled for one runtime",
        _SOURCE_MODEL,
        ".kmodel .rknn .espdl .tmdl .tmfile .dlc .hef .ms .cvimodel .axmodel .xmodel .engine",
    ),
)


def start_of(source: Source) -> bytes:
    """A file's first bytes. Those of UTF-16 text are given as UTF-8."""
    with open(source.path, "rb") as file:
        start = file.read(4096)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return start.decode("utf-16", errors="replace").encode()
    return start.removeprefix(codecs.BOM_UTF8)


def starts_like(start: bytes, signature: bytes) -> bool:
    return bool(signature) and re.match(signature, start, re.DOTALL) is not None


def has_suffix(source: Source, suffixes: str) -> bool:
    return source.name.lower().endswith(tuple(suffixes.split()))


def is_readable_text(start: bytes) -> bool:
    """Whether these are lines of characters with digits among them, as binary numbers never are."""
    text = start.decode(errors="replace")
    is_text = starts_like(start, _TEXT) and text.count("\ufffd") <= len(text) // 10
    return is_text and re.search(r"\d", text) is not None and re.search(r"[\s,;]", text) is not None


def is_bare_table(start: bytes) -> bool:
    """Whether a file with a C suffix holds only numbers and comments, and so is not C."""
    code = re.sub(rb"//[^\n]*|/\*.*?(?:\*/|\Z)", b"", start, flags=re.DOTALL)
    is_bare = not re.search(rb"[#=]|\b[A-Za-z_]", code)
    return is_bare and starts_like(code, NUMBERS)


def foreign_by_contents(source: Source, start: bytes, has_format: bool) -> Foreign | None:
    """`has_format` says that the suffix is that of a format which is read."""
    for row in FOREIGN:
        applies = has_suffix(source, row.suffixes) if row.suffixes else not has_format
        if applies and starts_like(start, row.signature):
            return row
    return None


def foreign_by_suffix(source: Source) -> Foreign | None:
    return next((r for r in FOREIGN if not r.signature and has_suffix(source, r.suffixes)), None)
