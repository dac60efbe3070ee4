"""The graph of a search: nets grow from top to bottom, and complete hypotheses are yellow."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..search.states import State
from . import svg
from .plain import percent
from .svg import DOWN, INK, MUTED, RIGHT, Box, Svg

_WIDTH, _GAP, _RISE, _LINE = 168, 16, 54, 14
_MOST_STATES, _MOST_ABREAST = 44, 6
_LOOKS = {
    "ranked": ("#ffd84d", "#8a6a00", 2),
    "complete": ("#fff3c4", "#c79a00", 1),
    "incomplete": ("white", "#aab2bd", 1),
}


def search_svg(states: Sequence[State]) -> Svg:
    """Every ranked hypothesis with its ancestors, and as many of the next best as fit."""
    by_index = {state.index: state for state in states}
    depths: dict[int, int] = {}
    for state in sorted(states, key=lambda each: each.index):
        depths[state.index] = 1 + max((depths.get(p, -1) for p in state.parents), default=-1)
    shown = _chosen(by_index, depths)
    texts = {index: _lines(by_index[index]) for index in shown}
    boxes = _layout([by_index[index] for index in shown], depths, texts)

    parts = []
    for index, box in boxes.items():
        for order, parent in enumerate(by_index[index].parents):
            if parent in boxes:
                start = boxes[parent].centre + boxes[parent].size[1] / 2 * DOWN
                end, pull = box.centre - [0, box.size[1] / 2 + 1], np.array([0, 0.75 * _RISE])
                path = svg.bezier(start, start + pull, end - pull, end, count=60)
                # Other ways to the same net are paler, and lie beneath the first.
                line = svg.arrow(path, "#c5cbd3" if order else MUTED, 1.2)
                parts.insert(0 if order else len(parts), line)
    parts += [_node(by_index[index], box, texts[index]) for index, box in boxes.items()]

    low, high = svg.frame_round(boxes.values(), (), (14, 14), (14, 48), 700)
    at = np.array([low[0] + 24, high[1] - 18])
    for kind, look in _LOOKS.items():
        parts += [
            Box(at.copy(), np.array([18, 14])).drawn(*look),
            svg.words(kind, at + 15 * RIGHT, anchor="start"),
        ]
        at[0] += 46 + 6.5 * len(kind)
    complete = sum(state.complete for state in states)
    count = f"{len(shown)} of {len(states):,} nets drawn; {complete:,} are complete"
    parts.append(svg.words(count, (high[0] - 14, at[1]), anchor="end"))
    return svg.drawing(parts, low, high, "Search graph")


def _kind(state: State) -> str:
    return "ranked" if state.rank else "complete" if state.complete else "incomplete"


def _chosen(states: dict[int, State], depths: dict[int, int]) -> list[int]:
    def promise(state: State) -> tuple[float, ...]:
        return state.rank or np.inf, not state.complete, state.error or 0, state.penalty

    shown: dict[int, None] = {}
    abreast: Counter[int] = Counter()
    for state in sorted(states.values(), key=promise):
        line, link = [], state
        while link and link.index not in shown:
            line.append(link.index)
            link = states.get(link.parents[0]) if link.parents else None
        crowded = any(abreast[depths[index]] >= _MOST_ABREAST for index in line)
        if state.rank or not (crowded or len(shown) + len(line) > _MOST_STATES) or not shown:
            shown |= dict.fromkeys(line)
            abreast.update(depths[index] for index in line)
    return sorted(shown)


def _lines(state: State) -> list[str]:
    move = textwrap.wrap(state.move.replace("->", "→"), 25, max_lines=3, placeholder=" …")
    scores = f"penalty {state.penalty:.3g}"
    if state.error is not None:
        scores += f", error {percent(state.error)}"
    return [f"H-{state.index}" + f": rank {state.rank}" * bool(state.rank), *move, scores]


def _layout(
    states: list[State], depths: dict[int, int], texts: dict[int, list[str]]
) -> dict[int, Box]:
    """Each row in the order of its parents, and as nearly beneath them as spacing allows."""
    from scipy.optimize import isotonic_regression

    boxes, top = {}, 0.0
    for depth in sorted({depths[state.index] for state in states}):
        wishes = {
            state.index: np.mean([boxes[p].centre[0] for p in state.parents if p in boxes] or [0])
            for state in states
            if depths[state.index] == depth
        }
        row = sorted(wishes, key=wishes.__getitem__)
        offsets = (_WIDTH + _GAP) * np.arange(len(row))
        places = isotonic_regression(np.array([wishes[i] for i in row]) - offsets).x + offsets
        # Rows stay within the width of a full one.
        limit = max((_WIDTH + _GAP) * (_MOST_ABREAST - 1), offsets[-1]) / 2
        places = places.clip(offsets - limit, limit - offsets[::-1])
        height = 12 + _LINE * max(len(texts[index]) for index in row)
        for index, x in zip(row, places, strict=True):
            boxes[index] = Box(np.array([x, top + height / 2]), np.array([_WIDTH, height]))
        top += height + _RISE
    return boxes


def _node(state: State, box: Box, lines: list[str]) -> str:
    parts = [box.drawn(*_LOOKS[_kind(state)])]
    for index, line in enumerate(lines):
        at = box.centre + _LINE * (index - (len(lines) - 1) / 2) * DOWN
        inner = 0 < index < len(lines) - 1
        if inner and not re.search(r"\w \w", state.move):
            parts.append(svg.formula(line, at, 12))
        else:
            colour = INK if inner or state.rank else MUTED
            parts.append(svg.words(line, at, 11 if inner else 10, colour))
    return svg.group(parts, _kind(state))
