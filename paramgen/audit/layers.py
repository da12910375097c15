"""The part of a report that is about a model: its layers and its RAM."""

from __future__ import annotations

from itertools import accumulate

from paramgen.audit.model import BufferReport, LayerReport, ModelReport
from paramgen.manifest.model import Target
from paramgen.plan.network import LIBRARY_KERNEL, Network


def model_report(network: Network, target: Target) -> ModelReport:
    program = network.program
    growth = [0] * (len(program.layers) + 2)
    for buffer in program.buffers:
        growth[buffer.first] += buffer.nbytes
        growth[buffer.last + 1] -= buffer.nbytes
    layers = []
    for layer, live in zip(program.layers, accumulate(growth), strict=False):
        is_library = any(call.kernel.startswith(LIBRARY_KERNEL) for call in layer.calls)
        layers.append(
            LayerReport(
                layer.number,
                layer.kind,
                layer.inputs,
                layer.outputs,
                layer.multiply_adds,
                sum(span.nbytes for span in layer.constants),
                min(live, program.arena_bytes),  # An output may grow over its input.
                layer.number in network.float_layers,
                (network.file.kernels if is_library else "builtin") if layer.calls else None,
            )
        )
    return ModelReport(
        network.file.file,
        network.ram_bytes,
        program.arena_bytes,
        network.ram_bytes - program.arena_bytes,
        target.ram_budget.size if target.ram_budget else None,
        sum(layer.multiply_adds for layer in layers),
        layers,
        [BufferReport(b.offset, b.nbytes, b.first, b.last, b.is_scratch) for b in program.buffers],
    )
