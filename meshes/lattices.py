"""Where each field lies: staggered against the others, or averaged over edges, faces or cells."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..dec import Axis, InputError
from ..dec.fields import Lattice
from .axes import subset

_CELL = re.compile(r"(?:([xyz])[- ]?)?(edge|face|cell|volume|point|node|instant|interval)s?")
_SHIFT = re.compile(r"([txyz])([-+])(?:1/2|0?\.5)")
_METHOD = re.compile(r"((?:\w+:\s*)+)(\w+)")


@dataclass
class Placement:
    """The axes along which a field's samples are means or `totals`, and its shifts in steps."""

    averaged: set[str] = field(default_factory=set)
    totals: set[str] = field(default_factory=set)
    shifts: dict[str, float] = field(default_factory=dict)


def declared(name: str, words: str, space: str) -> Placement:
    """What words such as "edges,intervals" or "x-faces,t+1/2" say about a field."""
    placement, total = Placement(), False
    for word in (word.strip().lower() for word in words.split(",")):
        word = re.sub(r"^(?:(?:at|on|over|dual|primal) )+", "", word)
        if (shift := _SHIFT.fullmatch(word)) and shift[1] in "t" + space:
            placement.shifts[shift[1]] = float(f"{shift[2]}0.5")
        elif cell := _CELL.fullmatch(word):
            placement.averaged |= _spanned(cell[2], cell[1], name, space)
        elif word in ("total", "totals"):
            total = True
        else:
            raise InputError(
                f"--measured {name}: {word!r} is none of points, edges, faces, cells, instants, "
                f"intervals, totals, or a shift such as {(space or 't')[0]}+1/2"
            )
    return replace(placement, totals=placement.averaged if total else set())


def _spanned(cell: str, direction: str | None, name: str, space: str) -> set[str]:
    if cell in ("point", "node", "instant", "interval"):
        return {"t"} if cell == "interval" else set()
    if not space:
        raise InputError(f"--measured {name}: {cell}s need a grid in space")
    if cell in ("cell", "volume"):
        return set(space)
    suffix = name[-1].lower() if len(name) > 1 and name[-1] in "xyzXYZ" else None
    direction = direction or suffix or dict(zip("uvw", space, strict=False)).get(name)
    if not direction and len(space) > 1:
        raise InputError(f"--measured {name}: say which {cell}s, as in {name}=x-{cell}s")
    along = {direction or space} & set(space)
    return along if cell == "edge" else set(space) - along


def from_cell_methods(methods: str, letters: Mapping[str, str]) -> Placement:
    """What a CF attribute such as "time: mean area: sum" says. `letters` are by dimension."""
    placement = Placement()
    for names, method in _METHOD.findall(re.sub(r"\(.*?\)", "", methods)):
        for name in re.findall(r"\w+", names):
            named = {"area": "xy", "time": "t"}.get(name, "")
            axes = set(letters.get(name, named)) & set(letters.values())
            placement.averaged |= axes if method in ("mean", "sum") else set()
            placement.totals |= axes if method == "sum" else set()
    return placement


def aligned(lines: Mapping[str, Axis]) -> tuple[str, dict[str, slice]]:
    """The dimension that stands for a direction, and the parts of each that pair up with it."""
    main = min(lines, key=lambda dim: (len(lines[dim]), lines[dim].points[0]))
    axis, starts = lines[main], {}
    for dim, line in lines.items():
        if line.points[0] <= axis.points[0]:
            starts[dim] = _nearest(line.points, axis.points[0])
        else:
            starts[dim] = -_nearest(axis.points, line.points[0])
    low = -min(starts.values())
    high = min(len(lines[dim]) - start for dim, start in starts.items())
    parts = {dim: slice(low + start, high + start) for dim, start in starts.items()}
    for dim in set(lines) - {main}:
        if high - low < 2 or not _paired(subset(axis, parts[main]), subset(lines[dim], parts[dim])):
            raise InputError(
                f"{dim} and {main} both run along {axis.name}, but not in step; "
                "choose the fields on one of them with --field"
            )
    return main, parts


def _nearest(points: np.ndarray, place: float) -> int:
    """Of two that are as near, the first."""
    distances = abs(points - place)
    return int(np.argmax(distances <= 1.001 * distances.min()))


def _paired(axis: Axis, other: Axis) -> bool:
    offsets = (other.points - axis.points) / np.gradient(axis.points)
    steady = not axis.even or np.ptp(other.points - axis.points) < 0.02 * axis.step
    return bool(axis.unit == other.unit and abs(offsets).max() < 0.9 and steady)


def lattice_of(line: Axis, placement: Placement, bounds: np.ndarray | None) -> Lattice:
    """`bounds` are the two ends of each sample's cell, if the source gives them."""
    averaged, shift = line.name in placement.averaged, placement.shifts.get(line.name, 0)
    if not (averaged or shift):
        return Lattice(line.points)
    if averaged and bounds is not None:
        return Lattice(bounds.mean(axis=1), np.ptp(bounds, axis=1))
    before = np.diff(line.points, prepend=np.nan)
    before[list(line.breaks)] = np.nan
    after = np.roll(before, -1)
    before, after = (
        np.nan_to_num(np.where(np.isnan(own), other, own), nan=line.step)
        for own, other in ((before, after), (after, before))
    )
    widths = (after if shift > 0 else before) if shift else (before + after) / 2
    centres = line.points + (shift * widths if shift else (after - before) / 4)
    return Lattice(centres, widths if averaged else None)


def with_lattices(axis: Axis, lattices: Sequence[Lattice]) -> tuple[Axis, list[int]]:
    """The axis with each lattice that differs from its own, and the number of each."""
    known, numbers = [Lattice(axis.points)], []
    for lattice in lattices:
        if not any(same_lattice(lattice, each) for each in known):
            known.append(lattice)
        numbers.append([same_lattice(lattice, each) for each in known].index(True))
    return replace(axis, others=tuple(known[1:])), numbers


def same_lattice(one: Lattice, other: Lattice) -> bool:
    if len(one.points) != len(other.points) or (one.widths is None) != (other.widths is None):
        return False
    tolerance = 1e-4 * np.ptp(one.points) / len(one.points)
    pairs = zip(one, other, strict=True)
    return all(a is b or a is None or abs(a - b).max() <= tolerance for a, b in pairs)
