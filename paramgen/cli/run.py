"""`paramgen run`."""

from __future__ import annotations

import argparse
import io

from paramgen.cli.job import add_job_arguments, job_of
from paramgen.cli.progress import progress
from paramgen.core.errors import Error
from paramgen.core.late import load, np
from paramgen.core.numbers import counted
from paramgen.core.tensor import show_shape
from paramgen.outputs.writing import writing

HELP = "run the manifest's model on this machine, once for each row of some inputs"


def configure(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser, "needed only if the targets have different models")
    parser.add_argument(
        "inputs", metavar="INPUTS", help="a .npy file, or an .npz with input0, input1..."
    )
    parser.add_argument("-o", "--output", metavar="OUTPUTS.npz", required=True)
    parser.add_argument("-q", "--quiet", action="store_true", help="print nothing but errors")


def run(args: argparse.Namespace) -> int:
    if not args.output.lower().endswith(".npz"):
        raise Error(f"the outputs are written as an .npz file, and {args.output} is not named so")
    if args.probe:
        args.usage_error("--probe does not apply, since the model is compiled for this machine")
    job = job_of(args)
    files = job.inputs()
    with progress(args.quiet, lambda total: f"{total:,} rows") as show:
        outputs = load("paramgen.api.running:run_job")(job, args.inputs, files, show)
    archive = io.BytesIO()
    np.savez(archive, **outputs)
    with writing(files, [args.output]) as staging:
        staging.open(args.output).write(archive.getbuffer())
    if not args.quiet:
        listed = (f"{name} {a.dtype.name} {show_shape(a.shape)}" for name, a in outputs.items())
        count = counted(len(outputs["output0"]), "run")
        print(f"{count}: {', '.join(listed)} -> {args.output}")
    return 0
