"""The pictures of the report's page, as HTML and inline SVG."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import accumulate
from math import sqrt
from typing import NamedTuple

from paramgen.audit.model import Histogram, Usage

COLOURS = 8  # page.css has this many, as the classes c0, c1 and so on.
_TILES = 48  # Any further tensors share one tile.
_ASPECT = 2.4  # about the map's width over its height


class _Tile(NamedTuple):
    nbytes: int
    label: str
    style: str


Box = tuple[float, float, float, float]  # left, top, width and height, in percent


def size(nbytes: int) -> str:
    for shift, unit in (30, "GiB"), (20, "MiB"), (10, "KiB"):
        if (value := nbytes / (1 << shift)) >= 1:
            return f"{value:.{3 if value < 999 else 4}g} {unit}"
    return f"{nbytes} B"


def fact_list(facts: Mapping[str, str]) -> str:
    return f"<dl>{''.join(f'<div><dt>{k}<dd>{v}</div>' for k, v in facts.items())}</dl>"


def gauge(usage: Usage) -> str:
    """How much of its budget a region takes."""
    if usage.budget is None:
        return ""
    full = max(usage.total, usage.budget, 1)
    used = f'<i style="width:{100 * (usage.total - usage.excess) / full:.2f}%"></i>'
    if usage.excess:
        used += f'<i class="bad" style="width:{100 * usage.excess / full:.2f}%"></i>'
        verdict = f'<b class="bad">{usage.excess:,} bytes over</b>'
    else:
        verdict = f"{size(usage.budget - usage.total)} free"
    part = f"{usage.total / usage.budget:.1%} of " if usage.budget else ""
    return (
        f'<div class="gauge">{used}</div><p class="line soft">'
        f"<span>{part}a budget of {size(usage.budget)}</span><span>{verdict}</span></p>"
    )


def flash_map(usage: Usage, colours: Mapping[str, int], labels: Mapping[str, str]) -> str:
    """A tile for each tensor, with an area in proportion to its bytes. `labels` replace names."""
    ranked = sorted(usage.holds.items(), key=lambda item: -item[1])
    tiles = [_Tile(n, labels.get(name, name), f"c{colours[name]}") for name, n in ranked[:_TILES]]
    rest = ranked[_TILES:]
    tiles += [
        _Tile(sum(nbytes for _, nbytes in rest), f"{len(rest):,} smaller tensors", "rest"),
        _Tile(usage.table + usage.names, "lookup table", "other"),
        _Tile(usage.padding, "padding", "other"),
    ]
    cells = []
    for tile, (left, top, width, height) in _lay([t for t in tiles if t.nbytes], (0, 0, 100, 100)):
        label = escape(tile.label)
        text = f"<p><b><bdi>{label}</bdi></b>{size(tile.nbytes)}</p>"
        cells.append(
            f'<div class="{tile.style}" title="{label}: {tile.nbytes:,} bytes" style="left:'
            f'{left:.2f}%;top:{top:.2f}%;width:{width:.2f}%;height:{height:.2f}%">{text}</div>'
        )
    return f'<div class="map">{"".join(cells)}</div>' if cells else ""


def _lay(tiles: Sequence[_Tile], box: Box) -> Iterator[tuple[_Tile, Box]]:
    """Cuts the box across its longer side, where that best halves the bytes."""
    if len(tiles) < 2:
        yield from ((tile, box) for tile in tiles)
        return
    *sums, total = accumulate(tile.nbytes for tile in tiles)
    cut = min(range(len(sums)), key=lambda n: abs(2 * sums[n] - total))
    part, (left, top, width, height) = sums[cut] / total, box
    if width * _ASPECT >= height:
        first = left, top, width * part, height
        second = left + width * part, top, width * (1 - part), height
    else:
        first = left, top, width, height * part
        second = left, top + height * part, width, height * (1 - part)
    yield from _lay(tiles[: cut + 1], first)
    yield from _lay(tiles[cut + 1 :], second)


def histogram(counts: Histogram) -> str:
    """Heights are square roots, so that the few values in the tails still show."""
    tallest, bins = max(1, *counts.before, *counts.after), len(counts.before)
    heights = [
        [max(round(96 * sqrt(count / tallest)), 2) if count else 0 for count in row]
        for row in (counts.before, counts.after)
    ]
    before = "".join(f"V{99 - height}h2" for height in heights[0])
    after = "".join(f"M{2 * n + 1} 99v-{height}" for n, height in enumerate(heights[1]) if height)
    return (
        f'<svg viewBox="0 0 {2 * bins} 99" preserveAspectRatio="none" role="img" '
        f'aria-label="values before and after"><path class="before" d="M0 99{before}V99z"/>'
        f'<path class="after" d="{after}"/></svg><p class="line axis"><span>{counts.low:.3g}</span>'
        f"{'<span>sampled</span>' * counts.sampled}<span>{counts.high:.3g}</span></p>"
    )
