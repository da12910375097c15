"""The loops of a matrix product, which are the same for integers and for floats."""

from __future__ import annotations

from paramgen.network.graph import Operator
from paramgen.network.lowering.operands import walk
from paramgen.network.moves import View
from paramgen.network.program import Field


def operand_views(operator: Operator) -> list[View]:
    """The two operands, each with its last two axes swapped if the operator asks for that."""
    views = []
    for position, transposed in enumerate(operator.settings.transposed):
        view = View.whole(operator.input(position).shape)
        order = (*range(len(view.shape) - 2), -1, -2)
        views.append(view.transposed(order) if transposed else view)
    return views


def loops(operator: Operator, left: View, right: View) -> dict[str, Field]:
    """The last members of a product's descriptor: the walk over the outputs, and over one sum."""
    (rows, depth), columns = left.shape[-2:], right.shape[-1]
    batches = operator.output.shape[:-2] if max(len(left.shape), len(right.shape)) > 2 else ()
    shape = (*batches, rows, columns)
    along_rows = View((*left.shape[:-1], 1), left.steps).stretched(shape)
    along_columns = View((*right.shape[:-2], 1, columns), right.steps).stretched(shape)
    return {
        "outputs": walk(shape, along_rows.steps, along_columns.steps),
        "terms": {"count": depth, "first": left.steps[-1], "second": right.steps[-2]},
    }
