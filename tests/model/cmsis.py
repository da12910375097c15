"""Runs a model with `kernels: cmsis-nn`, against a library that the caller names."""

import numpy as np

import paramgen
from tests.network import writer
from tests.network.firmware import MAIN, TARGETS
from tests.support.platforms import STRICT
from tests.support.tools import run


def wrong_outputs(model, folder, target, include, library):
    """The numbers of the outputs that differ from the reference's, in any of two runs."""
    platform, samples = TARGETS[target].require(), writer.samples(model, 2)
    on_board = platform.cc.startswith("arm")
    (folder / "m.yaml").write_text(
        f"model: {{file: '{model}', kernels: cmsis-nn{', section: .qspi' * on_board}}}"
    )
    paramgen.build(folder / "m.yaml", folder, cc=platform.words)
    expected = writer.reference(model, samples)
    (folder / "inputs.bin").write_bytes(b"".join(a.tobytes() for each in samples for a in each))

    def each(function, side, count):
        call = "{0}(m_{1}{2}(&state), M_{3}{2}_SIZE * sizeof *m_{1}{2}(&state));"
        return "\n".join(call.format(function, side, n, side.upper()) for n in range(count))

    fields = {
        "section": ".qspi" if on_board else ".rodata",
        "runs": len(samples),
        "fills": each("fill", "input", len(samples[0])),
        "shows": each("show", "output", len(expected[0])),
    }
    (folder / "main.c").write_text(MAIN % fields)
    run(f"{platform.cc} {STRICT} -isystem '{include}' -c m.c", folder)
    objects = f"main.c m.o m_data.o {library} -lm -I'{include}'"
    run(f"{platform.cc} -O0 {objects} {platform.link} -o image.exe", folder)
    run(["sh", "-c", f"{platform.runner} ./image.exe > printed.txt"], folder)
    printed, wrong = bytes.fromhex((folder / "printed.txt").read_text()), set()
    for outputs in expected:
        for number, wanted in enumerate(outputs):
            if not np.array_equal(np.frombuffer(printed, wanted.dtype, wanted.size), wanted.flat):
                wrong.add(number)
            printed = printed[wanted.nbytes :]
    return sorted(wrong)
