"""What the rules of every build system must know of this installation, said once."""

from __future__ import annotations

import os
from typing import Any

from paramgen.core import installed
from paramgen.emit import EMITTERS, RUNTIME, output_names

# In a C++ project ours may be the only C. Built for another CPU, it links and then faults. So the
# rules refuse flags in which only C++ names a core. CMake must be able to read these patterns too.
NAMES_A_CORE = "-m(cpu|mcu)=[^ ]*"
NAMES_A_PROCESSOR = "-m(cpu|arch|mcu)="

STEM = "<stem>"  # stands for the manifest's, in the names of the outputs


def description() -> dict[str, Any]:
    names = {emit: output_names(f"{STEM}.yaml", emit) for emit in EMITTERS}
    return {
        "probe": installed.PROBE.replace(os.sep, "/"),
        "outputs": {
            "header": names["object"].header,
            "table": names["object"].table,
            "runtime_header": RUNTIME[0],
            "runtime": RUNTIME[1],
            "data": {emit: list(each.data) for emit, each in names.items()},
        },
        "names_a_core": NAMES_A_CORE,
        "names_a_processor": NAMES_A_PROCESSOR,
    }
