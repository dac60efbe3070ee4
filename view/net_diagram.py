"""A net as a Tonti diagram.

Primal forms stand on the left and dual ones on the right, level with the cells that they are dual
to. So coboundaries in space are vertical and constitutive links horizontal. Time, and any further
factor, runs obliquely, as in Tonti's perspective drawings. Variables on the same cells share a
card, and an algebraic link between them is a loop.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..inet.functions import Unknown, atoms, renamed
from ..inet.net import Coboundary, Link, Net, Variable
from ..search.laws import Law
from ..search.typesetting import rounded
from .net_cards import FONT, LINE, LOOKS, MOST_LINES, Lines, card, card_lines, card_size
from .svg import (
    INK,
    MUTED,
    RIGHT,
    Box,
    Svg,
    arrow,
    bezier,
    drawing,
    formula,
    frame_round,
    group,
    words,
)
from .typeset import width

_LINK, _LOOP = "#c2410c", "#7c3aed"


class _Place(NamedTuple):
    """A card's column, and the dimension of the primal cells that index it in each factor."""

    dual: bool
    sites: tuple[int, ...]


def law_svg(law: Law) -> Svg:
    """A law's net, with the fitted values beneath it. Unknowns that nobody named get letters."""
    net, names = law.net, {each.name: each.name for each in law.unknowns}
    free = [c for c in "abcefghkmnpqrsvw" if all(c != v.name for v in net.variables)]
    if not law.typed and len(names) <= len(free) and all("_" in name for name in names):
        names = dict(zip(names, free, strict=False))

        def lettered(atom: Any) -> Any:
            return Unknown(names.get(atom.name, atom.name)) if isinstance(atom, Unknown) else atom

        net = net.with_functions(lambda function: {renamed(function, lettered): 1.0})
    values = [f"{names[each.name]} = {rounded(each.value, each.stderr)}" for each in law.unknowns]
    return net_svg(net, values if len(values) <= MOST_LINES else ())


def net_svg(net: Net, footnotes: Sequence[str] = ()) -> Svg:
    factors = [i for i, space in enumerate(net.spaces) if space] or [0]
    places = {
        v.name: _Place(
            v.type[factors[0]].dual, tuple(v.type[i].site(len(net.spaces[i])) for i in factors)
        )
        for v in net.variables
    }
    members: dict[_Place, list[Variable]] = defaultdict(list)
    for variable in net.variables:
        members[places[variable.name]].append(variable)
    lines = {place: card_lines(net, variables) for place, variables in members.items()}
    boxes, columns = _layout(lines)

    arrows, labels, seen = [], [], []
    connections, paths = _connections(net, places), []
    for kind, start, end in connections:
        paths.append(_route(start, end, boxes, kind == "coboundary", paths))
    for ((kind, start, _), text), path in zip(connections.items(), paths, strict=True):
        colour = {"coboundary": INK, "loop": _LOOP}.get(kind, _LINK)
        spot = _free_spot(path, paths, [*boxes.values(), *seen], width(text, 14))
        if kind == "loop":
            outward = 1 if start.dual else -1
            spot = path[len(path) // 2] + [outward * (8 + width(text, 14) / 2), 0]
        seen.append(Box(spot, np.array([width(text, 14) + 8, 18])))
        arrows.append(group([arrow(path, colour, dashed=kind == "diagonal")], kind))
        labels.append(formula(text, spot, 14, colour, halo=True))
    cards = [card(boxes[place], lines[place], members[place]) for place in members]

    low, high = frame_round([*boxes.values(), *seen], paths, (16, 48), (16, 52), 640)
    heads = [
        words("DUAL" if dual else "PRIMAL", (x, low[1] + 20), 12) for dual, x in columns.items()
    ]
    abreast = max(int(600 / max((width(each, FONT) + 22 for each in footnotes), default=1)), 1)
    for start in range(0, len(footnotes), abreast):
        line = ",\u2003".join(footnotes[start : start + abreast])
        labels.append(formula(line, ((low[0] + high[0]) / 2, high[1] - 24)))
        high[1] += LINE + 6
    key = _key(((low[0] + high[0]) / 2 - 305, high[1] - 18))
    return drawing([*heads, *arrows, *cards, *labels, *key], low, high, "Tonti diagram")


def _layout(lines: dict[_Place, Lines]) -> tuple[dict[_Place, Box], dict[bool, float]]:
    """Each card's box, and the middle of each column."""
    sizes = {place: card_size(own) for place, own in lines.items()}
    depths = sorted({place.sites[1:] for place in sizes})
    widest = {
        dual: max((s[0] for p, s in sizes.items() if p.dual == dual), default=0)
        for dual in (False, True)
    }
    # A vertical coboundary must pass beside the cards at the other depths.
    shift = {dual: size / 2 + 26 for dual, size in widest.items()}
    starts = {
        False: 0,
        True: shift[False] * (len(depths) - 1)
        + sum(widest.values()) / 2
        + (130 if len(depths) == 1 else 40),
    }
    levels, y = {}, 0.0
    for sites in sorted({place.sites for place in sizes}):
        height = max(size[1] for place, size in sizes.items() if place.sites == sites)
        levels[sites], y = y + height / 2, y + height + (46 if len(depths) > 1 else 70)
    boxes = {
        p: Box(
            np.array([starts[p.dual] + shift[p.dual] * depths.index(p.sites[1:]), levels[p.sites]]),
            size,
        )
        for p, size in sizes.items()
    }
    middles = {d: starts[d] + shift[d] * (len(depths) - 1) / 2 for d in starts if widest[d]}
    return boxes, middles


def _connections(net: Net, places: dict[str, _Place]) -> dict[tuple[str, _Place, _Place], str]:
    """One labelled arrow for all relations of a kind between two cards, coboundaries first."""
    labels: dict[tuple[str, _Place, _Place], list[str]] = defaultdict(list)
    for relation in sorted(net.relations, key=lambda each: isinstance(each, Link)):
        end = places[relation.target]
        if isinstance(relation, Coboundary):
            label = "d_t" if net.spaces[relation.factor] == "t" else "d"
            labels["coboundary", places[relation.source], end].append(label)
            continue
        unknowns = [
            u.name.partition("[")[0] for b in relation.basis for u in atoms(b.function, Unknown)
        ]
        for start in [places[name] for name in relation.sources] or [end]:
            kind = "loop" if start == end else "link" if start.sites == end.sites else "diagonal"
            labels[kind, start, end] += unknowns
    texts = {}
    for key, names in labels.items():
        names = list(dict.fromkeys(names))
        texts[key] = "∗ " * (key[0] == "link") + ", ".join(
            names if len(names) < 5 else [*names[:3], "…"]
        )
    return {key: text.strip() for key, text in texts.items()}


def _route(
    start: _Place, end: _Place, boxes: dict[_Place, Box], straight: bool, seen: list[np.ndarray]
) -> np.ndarray:
    """From rim to rim, with the least bend that keeps clear of other cards and arrows."""
    a, b = boxes[start], boxes[end]
    if start == end:
        outward = np.array([1.0 if start.dual else -1.0, 0])
        rim, up = a.centre + outward * (a.size[0] / 2 + 1), np.array([0, 11.0])
        return bezier(
            rim - up, rim - 2.8 * up + 46 * outward, rim + 2.8 * up + 46 * outward, rim + up
        )
    across = (b.centre - a.centre)[::-1] * [1, -1]

    def path(bend: float) -> np.ndarray:
        points = bezier(a.centre, (a.centre + b.centre) / 2 + bend * across, b.centre, count=300)
        return points[~a.holds(points, 1) & ~b.holds(points, 2)]

    def cost(bend: float) -> float:
        points = path(bend)
        hidden = sum(boxes[p].holds(points, 8).mean() for p in boxes if p not in (start, end))
        gaps = (
            np.linalg.norm(points[::4, None] - other[::3], axis=2).min(axis=1) for other in seen
        )
        return 20 * hidden + 3 * sum((gap < 7).mean() for gap in gaps) + abs(bend)

    bends = (
        [0.0] if straight else [0, *(s * b for b in (0.1, 0.2, 0.35, 0.5, 0.7) for s in (1, -1))]
    )
    return path(min(bends, key=cost))


def _free_spot(
    path: np.ndarray, paths: list[np.ndarray], taken: list[Box], length: float
) -> np.ndarray:
    """A place for a label beside a path, as near its middle as the other boxes allow."""
    spots = []
    for share in (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8):
        index = int(share * (len(path) - 1))
        normal = (path[index + 1] - path[index])[::-1] * [1, -1]
        normal *= (-1 if normal @ [-0.3, 1] > 0 else 1) / np.linalg.norm(normal)
        spots.append(path[index] + normal * (6 + abs(normal) @ [length / 2, 8]))
    ends = np.array([[-length / 2, 0], [0, 0], [length / 2, 0]])

    def clashes(spot: np.ndarray) -> int:
        label = Box(spot, np.array([length + 8, 20]))
        crossed = sum(label.holds(other).any() for other in paths if other is not path)
        return int(crossed + 2 * sum(box.holds(spot + ends, 8).any() for box in taken))

    return min(spots, key=clashes)


def _key(start: tuple[float, float]) -> Iterator[str]:
    at = np.array(start)
    for role in ("measured", "latent", "balance"):
        yield Box(at + 9 * RIGHT, np.array([18, 14])).drawn(*LOOKS[role])
        yield words(role, at + 24 * RIGHT, anchor="start")
        at[0] += 38 + 6.5 * len(role)
    kinds = {"coboundary": INK, "link": _LINK, "diagonal link": _LINK, "loop": _LOOP}
    for name, colour in kinds.items():
        yield arrow(bezier(at, at + 28 * RIGHT, count=9), colour, dashed="diagonal" in name)
        yield words(name, at + 33 * RIGHT, colour=MUTED, anchor="start")
        at[0] += 46 + 6 * len(name)
