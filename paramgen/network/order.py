"""Puts layers in an order that depends only on how they are wired, and that needs little RAM.

Constants and buffers are numbered as the layers are lowered, so they too come out the same for
every file that holds one graph.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from zlib import crc32

from paramgen.network.graph import Graph, Operator, Value


def reorder(graph: Graph) -> Graph:
    """A graph whose layers are not in a valid order stays as it is, for lowering to refuse."""
    needs = _needs(graph)
    if needs is None:
        return graph
    schedules = (_schedule(graph, needs, _walk(graph, needs, step)) for step in (1, -1))
    operators = tuple(graph.operators[index] for index in min(schedules, key=lambda s: s[0])[1])
    ranks = _ranks(value for operator in operators for value in _variables(operator))
    setup = sorted(graph.setup, key=lambda op: [ranks.get(v, len(ranks)) for v in _variables(op)])
    return graph._replace(operators=operators, setup=tuple(setup))


def _ranks(values: Iterable[Value]) -> dict[Value, int]:
    return {value: rank for rank, value in enumerate(dict.fromkeys(values))}


def _variables(operator: Operator) -> list[Value]:
    return [v for v in operator.inputs if v and (v.is_state or v.type == "resource")]


def _needs(graph: Graph) -> list[list[int]] | None:
    """For each layer, those that must run before it, in the order of its operands."""
    writers: dict[Value, int | None] = dict.fromkeys(graph.inputs)
    last_users: dict[Value, int] = {}  # The uses of one variable keep their order.
    needs = []
    for index, operator in enumerate(graph.operators):
        variables = _variables(operator)
        operands = [v for v in operator.inputs if v and not v.constant and v not in variables]
        results = [value for value in operator.outputs if value.type != "resource"]
        if not all(map(writers.__contains__, operands)) or any(map(writers.__contains__, results)):
            return None
        earlier = [*map(writers.get, operands), *map(last_users.get, variables)]
        needs.append([at for at in dict.fromkeys(earlier) if at is not None])
        writers.update(dict.fromkeys(results, index))
        last_users.update(dict.fromkeys(variables, index))
    return needs


def _walk(graph: Graph, needs: Sequence[Sequence[int]], step: int) -> list[int]:
    """Each layer's rank in a depth-first walk from the outputs. A step of -1 takes operands from
    the last to the first."""
    operators = graph.operators
    ranks: dict[int, int] = {}

    def visit(roots: Iterable[int]) -> None:
        path = [(-1, iter(roots))]
        while path:
            index = next((at for at in path[-1][1] if at not in ranks), None)
            if index is not None:
                path.append((index, iter(needs[index][::step])))
            elif (done := path.pop()[0]) >= 0:
                ranks[done] = len(ranks)

    writers = {value: index for index, op in enumerate(operators) for value in op.outputs}
    visit([writers[value] for value in graph.outputs[::step] if value in writers])

    # No output needs the rest, such as assignments. Each is known by all that leads to it.
    positions = _ranks(graph.inputs)
    for operator in operators:
        positions.update(_ranks(operator.outputs))
    marks: list[int] = []
    for index, operator in enumerate(operators):
        operands = (v for v in operator.inputs if v and v.type != "resource")
        wiring = tuple((positions.get(value, -1), *map(int, value.shape)) for value in operands)
        earlier = tuple(marks[at] for at in needs[index])
        marks.append(crc32(repr((ranks.get(index), operator.kind, wiring, earlier)).encode()))
    visit(sorted(range(len(operators)), key=marks.__getitem__))
    return [ranks[index] for index in range(len(operators))]


def _schedule(
    graph: Graph, needs: Sequence[Sequence[int]], ranks: Sequence[int]
) -> tuple[int, list[int]]:
    """The peak of the live bytes, and an order. Layers run by rank, except that one that frees as
    much as it takes runs as soon as it can."""
    operators, kept = graph.operators, set(graph.outputs)
    taken = [sum(map(_nbytes, operator.outputs)) for operator in operators]
    readers: defaultdict[Value, set[int]] = defaultdict(set)
    followers: list[list[int]] = [[] for _ in operators]
    for index, operator in enumerate(operators):
        for value in operator.inputs:
            if value and value not in kept:
                readers[value].add(index)
        for earlier in needs[index]:
            followers[earlier].append(index)
    freed = [0] * len(operators)
    waiting = [len(earlier) for earlier in needs]
    ready: list[tuple[bool, int, int]] = []

    def offer(index: int) -> None:
        if not waiting[index]:
            heappush(ready, (freed[index] < taken[index], ranks[index], index))

    def note_last_reader(value: Value) -> None:
        if len(readers[value]) == 1:
            [index] = readers[value]
            freed[index] += _nbytes(value)
            offer(index)

    for value in readers:
        note_last_reader(value)
    for index in range(len(operators)):
        offer(index)
    order: dict[int, None] = {}
    live = peak = 0
    while ready:
        index = heappop(ready)[-1]
        if index in order:
            continue
        order[index] = None
        peak = max(peak, live + taken[index])
        live += taken[index] - freed[index]
        for value in {value for value in operators[index].inputs if value in readers and value}:
            readers[value].remove(index)
            note_last_reader(value)
        for follower in followers[index]:
            waiting[follower] -= 1
            offer(follower)
    return peak, list(order)


def _nbytes(value: Value) -> int:
    """In the arena."""
    return 0 if value.constant or value.is_state or value.type == "resource" else value.nbytes
