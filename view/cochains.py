"""A cochain on the cells that carry it: primal ones, or those of the barycentric dual."""

from dataclasses import replace
from itertools import product
from math import prod

import numpy as np
from scipy.sparse.csgraph import shortest_path

from ..dec import CellComplex, Cochain, CubicalComplex, Form, InputError, Mesh
from ..dec.cubical import lattice
from ..dec.shapes import SIMPLEX_NAMES
from .fields import on_cells
from .rulers import Ruler
from .subjects import Cells, Subject, known

_FEW = 4000
"""Up to this many cells are told apart by wires, arrows and gaps."""
_MANY = 100_000
"""Beyond this, a dual cell is a few pixels wide, and is drawn as a shade round its vertex."""
_BOXES = {
    0: ("vertex", [0]),
    1: ("line", [0, 1]),
    2: ("quad", [0, 2, 3, 1]),
    3: ("hexahedron", [0, 4, 6, 2, 1, 5, 7, 3]),
}

Pieces = tuple[Cells, np.ndarray]
"""What is drawn, and for each piece the number of the cell that it is part of."""


def of_complex(complex: CellComplex) -> Subject:
    """The cells alone."""
    top = Form(complex.dimension)
    subject = of_cochain(Cochain(complex, top, np.zeros(complex.count(top.degree))))
    return replace(subject, name="", colours=None, arrows=None)


def of_cochain(cochain: Cochain) -> Subject:
    """A second factor is taken as time.

    On edges, and on faces in a solid, a sign only says which way the cell was turned. There the
    colour is the size of the value, and an arrow points the way in which it is positive.
    """
    (complex, *others), (form, *_) = cochain.complex.factors, cochain.type
    if (
        len(others) > 1
        or any(other.dimension != 1 for other in others)
        or not 1 <= complex.dimension <= 3
    ):
        raise InputError("a cochain is drawn on one to three dimensions, and perhaps in time")
    n, k, points = complex.dimension, form.degree, _points(complex)
    values, few = np.real(cochain.values).T, complex.count(form.site(n)) <= _FEW
    cells, owners = _pieces(complex, form, points)
    centres = _centres(complex, form.site(n), points) if few else np.zeros((0, points.shape[1]))
    if few and n == 3 and k >= 2:
        cells = _shrunk(cells, owners, centres)
    wires = np.zeros((0, 2, points.shape[1]))
    if few:
        edges = _pieces(complex, Form(1, form.dual and k == n == 2), points)[0]
        wires = edges.points[edges.blocks["line"]]

    # The frame holds the whole complex, however little of it the cells fill.
    if cells.on_cells:
        cells = cells._replace(points=np.concatenate([cells.points, points]))
    directed = (k == 1 and points.shape[1] > 1) or 0 < k < n
    arrows = np.zeros((0, 2, points.shape[1]))
    if few and directed:
        arrows = np.stack([centres, centres + _directions(complex, form, points)], 1)[owners]
    subject = on_cells(str(form), values[..., owners], cells)
    used = ["xyz".index(ruler.name) for ruler in subject.rulers]

    def padded(lines: np.ndarray) -> np.ndarray:
        return np.pad(lines[..., used], [(0, 0), (0, 0), (0, 3 - len(used))])

    subject = replace(subject, wires=padded(wires))
    if k < n == 2 and len(used) == 3:
        subject = replace(subject, ground=_pieces(complex, Form(n), points)[0])
    if directed:
        limits = 0.0, float(abs(known(values)).max()) or 1.0
        arrows = padded(arrows)
        arrows[:, 1] -= arrows[:, 0]
        name = f"size of the {form}"
        subject = replace(subject, name=name, arrows=arrows, limits=limits, colours="viridis")
    if not np.size(getattr(complex, "points", ())):
        subject = replace(subject, rulers=tuple(r._replace(name="") for r in subject.rulers))
    if others:
        site = cochain.type[1].site(1)
        instants = _centres(others[0], site, _points(others[0]))[:, 0]
        subject = replace(subject, times=Ruler("t", instants, is_time=True))
    return subject


def _points(complex: CellComplex) -> np.ndarray:
    """The vertices. Without coordinates, they are spread to match distances along the edges."""
    points = getattr(complex, "points", np.zeros(0))
    if points.size:
        return points
    if complex.count(0) > _FEW:
        raise InputError(f"a complex without coordinates is drawn only up to {_FEW} vertices")
    links = abs(complex.d(0))
    steps = shortest_path(links.T @ links, unweighted=True)
    squares = np.where(np.isfinite(steps), steps, known(steps).max() + 1) ** 2
    squares -= squares.mean(axis=0)
    sizes, modes = np.linalg.eigh(squares.mean(axis=1, keepdims=True) - squares)
    count = 2 if complex.dimension == 1 else 3
    return (modes * np.sqrt(sizes.clip(0) / 2))[:, ::-1][:, :count]


def _centres(complex: CellComplex, k: int, points: np.ndarray) -> np.ndarray:
    if isinstance(complex, CubicalComplex):
        return np.concatenate([lattice(complex.centres(f)) for f in complex.families(k)])
    return complex.corner_means(k) @ points


def _pieces(complex: CellComplex, form: Form, points: np.ndarray) -> Pieces:
    k, site = form.degree, form.site(complex.dimension)
    if isinstance(complex, CubicalComplex):
        return _boxes(complex, form)
    if form.dual and not site and isinstance(complex, Mesh) and complex.count(k) > _MANY:
        return Cells(points, complex.blocks), np.arange(complex.count(0))
    if form.dual or not k:
        return _flags(complex, range(site, site + k + 1), points)
    if not isinstance(complex, Mesh):
        return Cells(points, {"line": complex.edges}, True), np.arange(complex.count(1))  # pyright: ignore[reportAttributeAccessIssue]
    if k == complex.dimension:
        return Cells(points, complex.blocks, True), np.arange(complex.count(k))
    batches = sorted(complex.batches(k), key=lambda batch: batch.shape.name)
    blocks = {
        name: np.concatenate([batch.vertices.T for batch in batches if batch.shape.name == name])
        for name in dict.fromkeys(batch.shape.name for batch in batches)
    }
    return Cells(points, blocks, True), np.concatenate([batch.numbers for batch in batches])


def _flags(complex: CellComplex, degrees: range, points: np.ndarray) -> Pieces:
    """A dual cell is the simplices that join the centres of ever larger cells round its own."""
    chains = np.arange(complex.count(degrees[0]))[:, None]
    for k in degrees[:-1]:
        rows, above = abs(complex.d(k)).T.tocsr()[chains[:, -1]].nonzero()
        chains = np.c_[chains[rows], above]
    centres = [_centres(complex, k, points) for k in degrees]
    starts = np.cumsum([0, *map(len, centres[:-1])])
    blocks = {SIMPLEX_NAMES[len(degrees) - 1]: chains + starts}
    return Cells(np.concatenate(centres), blocks, True), chains[:, 0]


def _boxes(grid: CubicalComplex, form: Form) -> Pieces:
    """A grid's dual is a grid too. Across a periodic seam, a cell is drawn at both ends."""
    lines = grid.coordinates
    if form.dual:
        lines = [np.r_[x[0], (x[1:] + x[:-1]) / 2, x[-1]] for x in lines]
    numbers = np.arange(prod(map(len, lines))).reshape([len(x) for x in lines])
    site, (name, order) = form.site(grid.dimension), _BOXES[form.degree]
    blocks, owners = [], []
    for family, own in grid.split(site, np.arange(grid.count(site))).items():
        axes = range(grid.dimension)
        own = np.pad(own, [(0, int(grid.periodic[i] and i not in family)) for i in axes], "wrap")
        shifts = [(0, 1) if (i in family) != form.dual else (int(form.dual),) for i in axes]
        corners = [
            numbers[tuple(slice(s, s + size) for s, size in zip(shift, own.shape, strict=True))]
            for shift in product(*shifts)
        ]
        blocks.append(np.stack([corners[i].ravel() for i in order], -1))
        owners.append(own.ravel())
    return Cells(lattice(lines), {name: np.concatenate(blocks)}, True), np.concatenate(owners)


def _shrunk(cells: Cells, owners: np.ndarray, centres: np.ndarray) -> Cells:
    """The same cells with gaps between them, so that those inside can be seen."""
    parts = np.split(owners, np.cumsum(list(map(len, cells.blocks.values())))[:-1])
    keys = [
        o[:, None] * len(cells.points) + b
        for o, b in zip(parts, cells.blocks.values(), strict=True)
    ]
    kept = np.unique(np.concatenate(keys, axis=None))
    owner, point = np.divmod(kept, len(cells.points))
    blocks = {
        name: np.searchsorted(kept, key) for name, key in zip(cells.blocks, keys, strict=True)
    }
    return Cells(0.7 * cells.points[point] + 0.3 * centres[owner], blocks, True)


def _directions(complex: CellComplex, form: Form, points: np.ndarray) -> np.ndarray:
    """Along each edge, or through each face by the right-hand rule; about as long as the cell."""
    n = complex.dimension
    if isinstance(complex, CubicalComplex):
        site = form.site(n)
        parts = []
        for family in complex.families(site):
            rest = [i for i in range(n) if i not in family]
            axis = (family if site == 1 and not (form.dual and n == 2) else rest)[0]
            sign = 1 if axis in family else (-1) ** sum(axis < i for i in family)
            count = prod(map(len, complex.centres(family)))
            parts.append(np.tile(sign * np.eye(n)[axis] * complex.lengths[axis].mean(), (count, 1)))
        return np.concatenate(parts)
    if form.degree == 1:
        start = Form(0, form.dual)
        d, middles = complex.coboundary(start), _centres(complex, form.site(n), points)
        # A dual edge at the boundary has only one end.
        return d @ _centres(complex, start.site(n), points) - d.sum(axis=1)[:, None] * middles
    along = complex.d(0) @ points
    if form.dual:
        return along
    areas = complex.d(1) @ np.cross(_centres(complex, 1, points), along)
    return areas / np.sqrt(np.linalg.norm(areas, axis=1, keepdims=True))
