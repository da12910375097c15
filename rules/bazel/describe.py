"""Prints what installation.bzl needs to know of this interpreter's paramgen, as JSON."""

import json
import os
import sys
from contextlib import suppress
from importlib import metadata

from paramgen.core import installed
from paramgen.emit.description import description

# The libraries that take part in a build, and so may change what it writes.
LIBRARIES = (
    *("numpy", "PyYAML", "zlib-ng", "pyelftools"),
    *("onnx", "protobuf", "tflite", "flatbuffers", "h5py", "gguf", "Pillow"),
    *("openpyxl", "scipy", "pcpp", "pycparser"),
)


def main() -> None:
    libraries = {}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            libraries[name] = metadata.distribution(name)
    files = (os.path.relpath(path, installed.PACKAGE) for path in installed.own_files())
    found = {
        "outputs": description()["outputs"],
        "python": sys.executable,
        "module": installed.rules("bazel"),
        "package": installed.PACKAGE,
        "files": [name.replace(os.sep, "/") for name in files],
        "libraries": [f"{name}=={library.version}" for name, library in libraries.items()],
        "library_folders": [folder for folder in sys.path[1:] if os.path.isdir(folder)],
    }
    print(json.dumps(found, ensure_ascii=False))


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    main()
