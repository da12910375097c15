"""Fuzzes one parser: `python -m tests.fuzz FILE [LIBFUZZER OPTION...]`. It needs atheris.

FILE is a small valid manifest or weights file, and is overwritten. Its side files stay as they
are. The only outcomes allowed are a result of the right size or one of our errors.
"""

import sys
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["paramgen"]):
    import pkgutil

    import paramgen
    from paramgen import sources
    from paramgen.core.items import Refused, tensor_of
    from paramgen.plan.job import Job, plan_job
    from paramgen.sources.source import Source
    from paramgen.toolchain.facts import Facts

    for module in pkgutil.walk_packages(paramgen.__path__, "paramgen."):
        if not module.name.endswith("__main__"):
            __import__(module.name)

PATH = Path(sys.argv[1])


def tensors():
    if PATH.suffix != ".yaml":
        items = sources.read(Source.at(str(PATH)))
        return [tensor_of(item) for item in items if not isinstance(item, Refused)]
    # A manifest must not choose what is run.
    plan = plan_job(Job(str(PATH)), lambda *_: Facts("little"))
    return [placed.tensor for placed in plan.tensors]


def try_one(content):
    PATH.unlink()
    PATH.write_bytes(content)
    with suppress(paramgen.Error):
        for tensor in tensors():
            for array in (tensor, *tensor.parts.values()):
                if array.nbytes < 1 << 20:
                    assert sum(map(len, array.data())) == array.nbytes


seeds = PATH.with_name(f"{PATH.name}.seeds")
seeds.mkdir(exist_ok=True)
(seeds / "first").write_bytes(PATH.read_bytes())
atheris.Setup([sys.argv[0], str(seeds), *sys.argv[2:]], try_one)
atheris.Fuzz()
