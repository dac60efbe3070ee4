"""Series at the nodes of a graph."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..dec import Graph, InputError, Measurement
from ..dec.fields import Network
from .formats.failures import reported
from .options import Names, listed

_GROUNDS = ("0", "gnd", "ground")
_HEADINGS = re.compile(r"from|source|tail|start|node.?[1a]|[ui]", re.IGNORECASE)


def on_graph(data: Measurement, edges: Any, driven: Names) -> Measurement:
    """The measurement of the nodes that `edges` join. A node that stays constant is driven."""
    if len(data.axes) > 1:
        raise InputError("--edges needs one series for each node, not fields on a grid or a mesh")
    pairs, finder = _pairs(edges), _Nodes(data)
    if pairs and _HEADINGS.fullmatch(pairs[0][0]) and not finder.find(pairs[0][0]):
        pairs = pairs[1:]
    distinct: dict[frozenset[str], list[str]] = {}
    for pair in pairs:  # parts in parallel act as one edge
        distinct.setdefault(frozenset(ends := [finder.named(node) for node in pair]), ends)
    links = [ends for key, ends in distinct.items() if len(key) == 2]
    if not links:
        raise InputError("--edges names no edge between two nodes")
    used = {node for pair in links for node in pair}
    fields = [field for field in data.fields if field.name in used]
    nodes = [*(field.name for field in fields), *sorted(used - {field.name for field in fields})]
    steady = {field.name for field in fields if np.nanmin(field.values) == np.nanmax(field.values)}
    zero = {field.name for field in fields if field.name in steady and not np.nansum(field.values)}
    grounded = zero.union(nodes[len(fields) :])
    held = {finder.named(name) for name in listed(driven)} | steady
    if strays := held - used:
        raise InputError(f"--driven names {min(strays)}, which no edge reaches")
    notes = list(data.notes)
    if others := [field.label for field in data.fields if field.name not in used]:
        notes.append(f"left out {', '.join(others)}: no edge reaches there")
    index = {node: number for number, node in enumerate(nodes)}
    graph = Graph([[index[node] for node in pair] for pair in links], nodes=len(nodes))
    network = Network(graph, tuple(nodes), frozenset(grounded), frozenset(held - grounded))
    kept = tuple(field for field in fields if field.name not in zero)
    return replace(data, fields=kept, notes=tuple(notes), network=network)


class _Nodes:
    """Node 3 or "out" may be the column V3, V_3, V(3) or V(out)."""

    def __init__(self, data: Measurement) -> None:
        self.fields, self.ground, self.known = data.fields, "", {}
        for spelling in (
            lambda field: field.name,
            lambda field: field.label,
            lambda field: field.label.casefold(),
            lambda field: re.sub(r"^[^\W\d_]+[ _(\[]+|[)\]]$", "", field.label).casefold(),
            lambda field: re.sub(r"^\D+0*(?=\d+$)|^[VvUuT]", "", field.label).casefold(),
        ):
            keys = pd.Series(
                [field.name for field in self.fields], list(map(spelling, self.fields))
            )
            self.known = keys[~keys.index.duplicated(keep=False)].to_dict() | self.known

    def find(self, node: str) -> str | None:
        return self.known.get(node) or self.known.get(node.casefold())

    def named(self, node: str) -> str:
        if field := self.find(node):
            return field
        if node.casefold() not in _GROUNDS:
            raise InputError(
                f"node {node!r} has no series; the fields are "
                f"{', '.join(field.label for field in self.fields)}, and the ground is 0 or gnd"
            )
        self.ground = self.ground or node
        return self.ground


def _pairs(edges: Any) -> list[tuple[str, str]]:
    """From "a-b,b-0", a file or table whose first columns are the ends, pairs, or a graph."""
    if isinstance(edges, os.PathLike) or (isinstance(edges, str) and os.path.isfile(edges)):
        with reported(f"read {Path(edges).name}"):
            lines = Path(edges).read_text("utf-8-sig").splitlines()
        lines = [line.strip() for line in lines if line.strip(" \t,;")[:1] not in "#%"]
        marks = (next((m for m in (r"[,;\t]", r"\s+-*\s*") if re.search(m, x)), "-") for x in lines)
        rows = [re.split(mark, line) for mark, line in zip(marks, lines, strict=True)]
    elif isinstance(edges, pd.DataFrame):
        rows = edges.iloc[:, :2].to_numpy().tolist()
    else:
        items = listed(edges) if isinstance(edges, str) else getattr(edges, "edges", edges)
        rows = [item.split("-") if isinstance(item, str) else item for item in items]
        if wrong := [item for item, row in zip(items, rows, strict=True) if np.shape(row) != (2,)]:
            raise InputError(f"--edges expects a file or pairs such as a-b,b-0, not {wrong[0]!r}")
    if short := [row for row in rows if len(row) < 2]:
        raise InputError(f"an edge needs two nodes, not {short[0][0]!r}")
    return [(str(row[0]).strip(' "'), str(row[1]).strip(' "')) for row in rows]
