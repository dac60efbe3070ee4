"""Abaqus and CalculiX input decks: parts, their placed instances, and sections as tags."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ...dec import InputError
from .assembly import join, padded, tag_by_sets
from .failures import companion, truncated
from .model import Piece
from .streams import Labels

_SOLIDS = {4: "tetra", 10: "tetra", 5: "pyramid", 13: "pyramid", 6: "wedge", 15: "wedge"}
_SOLIDS |= dict.fromkeys((8, 20, 27), "hexahedron")
_SHEETS = {3: "triangle", 6: "triangle", 4: "quad", 8: "quad", 9: "quad"}
# A family's names, with the node count as their group, and the kinds by that count.
_FAMILIES = (
    (r"(?:\w*C3D|COH3D|GK3D|F3D|SC|CSS)(\d+)", _SOLIDS),
    (r"(?:CP[ES]G?|[AD]?C+G?AX|\w*C2D|COH2D|COHAX|S?F?M3D|R3D|STRI|D?S)(\d)", _SHEETS),
)
_LINES = r"T[23]D|B[23]\d|PIPE|R2D|RB[23]D|RAX|[SM]AX|DC+1D|AC1D"
_CONNECTORS = r"MASS|ROTARYI|SPRING|DASHPOT|CONN|GAP|HEATCAP|DCOUP"
_GENERATORS = ("ngen", "nfill", "ncopy", "nmap", "elgen", "elcopy", "system")

_Rows = list[tuple[str, ...]]


@dataclass
class _Part:
    nodes: _Rows = field(default_factory=list)
    blocks: list[tuple[str, np.ndarray]] = field(default_factory=list)
    sets: dict[str, list[int]] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    sections: list[tuple[str, str]] = field(default_factory=list)

    def members(self, name: str) -> list[int]:
        """A set's element numbers. Its name may be spelled in any case."""
        return self.sets.setdefault(self.spellings.setdefault(name.lower(), name), [])


def read_abaqus(path: Path) -> Piece:
    part = model = _Part()
    parts: dict[str, _Part] = {}
    instances: dict[str, tuple[_Part, _Rows]] = {}
    notes, tied, depth = [], False, 0
    for keyword, options, rows in _cards(path):
        name = options.get("name", "").lower()
        if keyword in ("part", "assembly", "instance"):
            depth += 1
        if keyword == "part":
            part = parts[name] = _Part()
        elif keyword == "instance":
            part = deepcopy(parts[options["part"].lower()])
            instances[name] = part, rows
        elif keyword in ("end part", "end assembly", "end instance"):
            part, depth = model, depth - 1
        elif keyword in _GENERATORS and (rows or keyword != "system"):
            raise InputError(f"*{keyword.upper()} is not supported; export the mesh in full")
        else:
            tied |= keyword == "tie"
            owner = instances[options["instance"].lower()][0] if "instance" in options else part
            _read_card(owner, keyword, options, rows, notes)
    if depth:
        raise truncated("it ends inside a part or the assembly")
    placed = [(model, []), *(instances.values() or ((part, []) for part in parts.values()))]
    placed = [(part, placement) for part, placement in placed if part.blocks]
    piece = join([_placed(*instance) for instance in placed])
    # Parts that touch are separate bodies unless they are tied.
    piece.separate, piece.notes = not tied, notes
    tag_by_sets(piece, _regions([part for part, _ in placed]))
    return piece


def _lines(path: Path) -> Iterator[str]:
    for line in map(str.strip, path.read_text("utf-8-sig", "replace").splitlines()):
        if not line or line.startswith("**"):
            continue
        source = line[0] == "*" and re.search(r'(?i),\s*input\s*=\s*"?([^,"]+)', line)
        if not line.lower().startswith("*include"):
            yield line
        if source:
            yield from _lines(companion(path, source[1]))


def _cards(path: Path) -> list[tuple[str, dict[str, str], _Rows]]:
    """Each keyword with its options and its rows of data."""
    cards, continued = [], False
    for line in _lines(path):
        words = [word.strip().strip('"') for word in line.rstrip(",").split(",")]
        if line[0] == "*":
            cards.append((" ".join(words.pop(0)[1:].lower().split()), {}, []))
        elif not cards:
            raise InputError("it does not begin with a keyword, so it is not an Abaqus deck")
        elif not (continued and "=" in line):
            cards[-1][2].append(tuple(words))
            continued = False
            continue
        for key, _, value in (word.partition("=") for word in words):
            cards[-1][1][key.strip().lower()] = value.strip(' "')
        continued = line.endswith(",")
    return cards


def _read_card(
    part: _Part, keyword: str, options: dict[str, str], rows: _Rows, notes: list[str]
) -> None:
    if keyword == "node":
        if options.get("system", "r").lower() != "r":
            raise InputError("nodes in cylindrical or spherical coordinates are not supported")
        part.nodes += rows
    elif keyword == "element" and re.match(_CONNECTORS, options["type"].upper()):
        notes.append("left out point masses, springs and connectors")
    elif keyword == "element" and rows:
        part.blocks.append(_elements(options["type"].upper(), rows))
        if "elset" in options:
            part.members(options["elset"]).extend(part.blocks[-1][1][:, 0].tolist())
    elif keyword == "elset":
        members = part.members(options["elset"])
        for row in rows:
            if "generate" in options:
                first, last, step = map(int, [*row, 1][:3])
                members += range(first, last + 1, step)
            else:
                for word in filter(None, row):
                    members += [int(word)] if word.isdigit() else part.members(word)
    elif keyword.endswith(" section") and "elset" in options:
        part.sections.append((options.get("material", options["elset"]), options["elset"]))


def _elements(name: str, rows: _Rows) -> tuple[str, np.ndarray]:
    """The kind, and rows of an element's number and its nodes. A row may span several lines."""
    if re.match(_LINES, name):
        table = np.array(rows, np.int64)
        # A quadratic line lists its middle node second.
        quadratic = table.shape[1] > 3 and not re.match(r"B3[13]|PIPE31", name)
        return "line", table[:, [0, 1, 3, 2]] if quadratic else table[:, :3]
    for pattern, kinds in _FAMILIES:
        if (match := re.match(pattern, name)) and (size := int(match[1])) in kinds:
            flat = np.array([word for row in rows for word in row], np.int64)
            # Gmsh gives some quadratic cells the name of the linear one.
            width = size + 1
            if len(rows[0]) > width:
                width = len(rows[0]) + sum(len(row) for row in rows[1:2] if len(row) < len(rows[0]))
            if len(flat) % width:
                raise InputError(f"it is incomplete: a {name} element lacks some of its nodes")
            return kinds[size], flat.reshape(-1, width)
    raise InputError(f"cells of type {name} are not supported")


def _placed(part: _Part, placement: _Rows) -> Piece:
    """A part after its instance's translation, then rotation about a line."""
    table = np.array([word or 0 for row in part.nodes for word in (*row, 0, 0, 0)[:4]], float)
    nodes, points = Labels(table[::4].astype(int), "node"), table.reshape(-1, 4)[:, 1:]
    for row in placement:
        move = np.array([word or 0 for word in row], float)
        if len(move) < 7:
            points = points + padded(move, 3)
        else:
            axis = (move[3:6] - move[:3]) / np.linalg.norm(move[3:6] - move[:3])
            turn = Rotation.from_rotvec(axis * move[6], degrees=True)
            points = turn.apply(points - move[:3]) + move[:3]
    return Piece(points, [(kind, nodes.rows(rows[:, 1:])) for kind, rows in part.blocks])


def _regions(parts: list[_Part]) -> dict[str, np.ndarray]:
    """The cells of each material, or of each element set if the deck assigns no sections."""
    regions: dict[str, list[int]] = {}
    assigned, start = any(part.sections for part in parts), 0
    for part in parts:
        labels = Labels(np.concatenate([rows[:, 0] for _, rows in part.blocks]), "element")
        for region, name in part.sections if assigned else [(name, name) for name in part.sets]:
            members = np.unique(np.array(part.members(name), int))
            rows = start + labels.rows(members[labels.known(members)])
            regions.setdefault(region, []).extend(rows.tolist())
        start += len(labels.order)
    return {name: np.array(rows) for name, rows in regions.items() if rows}
