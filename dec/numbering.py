"""Number the faces that cells share, and build incidence matrices from that numbering."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .frames import LONG_CHUNK, chunks
from .linear import index_type
from .shapes import Shape


def number_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's rank among the distinct keys, and where each first occurs. Overwrites `keys`.

    Sorting keys with their positions packed in is several times faster than `argsort`.
    """
    bits, index = len(keys).bit_length(), index_type(len(keys))
    if int(keys.max()).bit_length() + bits > 63:
        _, first, ranks = np.unique(keys, return_index=True, return_inverse=True)
        return ranks.astype(index), first.astype(index)
    for part in chunks(len(keys), LONG_CHUNK):
        keys[part] <<= bits
        keys[part] |= np.arange(part.start, part.stop)
    keys.sort()
    ranks, firsts, previous, rank = np.empty(len(keys), index), [], -1, -1
    for part in chunks(len(keys), LONG_CHUNK):
        values, positions = keys[part] >> bits, keys[part] & ((1 << bits) - 1)
        fresh = np.r_[values[0] != previous, values[1:] != values[:-1]]
        sorted_ranks = np.cumsum(fresh, dtype=index) + rank
        ranks[positions] = sorted_ranks
        firsts.append(np.compress(fresh, positions).astype(index))
        previous, rank = values[-1], sorted_ranks[-1]
    return ranks, np.concatenate(firsts)


def tuple_keys(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Integers that sort as the tuples of non-negative integers in `columns` do."""
    keys = columns[0].astype(np.int64)
    for column in columns[1:]:
        base = int(column.max()) + 1
        if (int(keys.max()) + 1) * base * len(keys) >= 2**62:
            keys = number_keys(keys)[0].astype(np.int64)
        keys *= base
        keys += column
    return keys


def number_sets(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`number_keys` for rows that are equal if they hold the same integers, in any order."""
    if not len(rows):
        return np.zeros(0, int), np.zeros(0, int)
    return number_keys(tuple_keys(list(np.sort(rows, axis=1).T)))


def components(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` items, the lowest one that the pairs connect it to."""
    links = sparse.coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    labels = connected_components(links, directed=False)[1]
    return np.unique(labels, return_index=True)[1][labels]


@dataclass(frozen=True)
class Block:
    """Cells of one shape, as vertex numbers (corner, cell). The first has number `start`."""

    shape: Shape
    vertices: np.ndarray
    start: int

    def __len__(self) -> int:
        return self.vertices.shape[1]

    @property
    def span(self) -> slice:
        """The block's place among all top cells."""
        return slice(self.start, self.start + len(self))


class Faces:
    """The k-faces of a mesh. A slot is one face of one cell, ordered by block, cell and face.

    `numbers` gives each slot's face, `signs` whether their orientations agree (None if all do),
    and `owners` one slot for each face. A cell's faces are mostly near in number, so keeping its
    slots together halves the cache misses.
    """

    def __init__(
        self,
        blocks: Sequence[Block],
        k: int,
        numbers: np.ndarray,
        owners: np.ndarray,
        signs: np.ndarray | None = None,
    ) -> None:
        self.blocks, self.k = blocks, k
        self.numbers, self.owners, self.signs = numbers, owners, signs
        sizes = [len(block) * len(block.shape.faces[k]) for block in blocks]
        ends = pairwise(np.cumsum([0, *sizes]).tolist())
        self._slots = {block.start: slice(*end) for block, end in zip(blocks, ends, strict=True)}

    def slots(self, block: Block) -> slice:
        """The slots of a block's cells."""
        return self._slots[block.start]

    def of(self, block: Block, per_slot: np.ndarray | None = None) -> np.ndarray:
        """A block's part (face, cell) of an array over slots; by default of `numbers`."""
        values = self.numbers if per_slot is None else per_slot
        return values[self.slots(block)].reshape(len(block), -1).T

    def signs_of(self, block: Block) -> np.ndarray:
        """A block's part (face, cell) of the signs."""
        if self.signs is None:
            return np.broadcast_to(np.int8(1), self.of(block).shape)
        return self.of(block, self.signs)

    def owned_by(self, block: Block) -> Iterator[tuple[slice | np.ndarray, np.ndarray, np.ndarray]]:
        """In batches: faces whose owner is in a block, that cell, and which of its faces it is."""
        slots, size = self.slots(block), len(block.shape.faces[self.k])
        for faces in chunks(len(self.owners)):
            owners = self.owners[faces].astype(np.intp) - slots.start
            if len(self.blocks) > 1:
                (inside,) = ((owners >= 0) & (owners < slots.stop - slots.start)).nonzero()
                faces, owners = faces.start + inside, owners[inside]
            cells = owners // size
            yield faces, cells, owners - cells * size


def coboundary(sides: Faces, faces: Faces, side_count: int) -> sparse.csr_array:
    """The incidence matrix from `sides` to `faces`: each row is read off the face's owner."""
    incidences = [block.shape.incidence(sides.k).astype(float) for block in faces.blocks]
    sizes = np.concatenate([np.count_nonzero(incidence, axis=1) for incidence in incidences])
    count, width = len(faces.owners), int(sizes.max())
    index = index_type(max(count * width, side_count))
    columns, values = np.empty((count, width), index), np.empty((count, width))
    for block, incidence in zip(faces.blocks, incidences, strict=True):
        # A face with fewer sides than the widest is padded with zeros.
        local = np.argsort(incidence == 0, kind="stable").take(range(width), 1, mode="wrap")
        coefficients = np.take_along_axis(incidence, local, 1)
        coefficients[:, incidence.shape[1] :] = 0
        for rows, cells, kinds in faces.owned_by(block):
            starts = cells * incidence.shape[1] + sides.slots(block).start
            entries = coefficients.take(kinds, 0)
            for j, places in enumerate(local.T):  # the first side brings the rest into the cache
                slots = starts + places.take(kinds)
                columns[rows, j] = sides.numbers.take(slots)
                if sides.signs is not None:
                    entries[:, j] *= sides.signs.take(slots)
            if faces.signs is not None:
                entries *= faces.signs.take(faces.owners[rows])[:, None]
            values[rows] = entries
    pointers = np.arange(0, count * width + 1, width, dtype=index)
    matrix = sparse.csr_array((values.ravel(), columns.ravel(), pointers), (count, side_count))
    if sizes.min() < width:
        matrix.eliminate_zeros()
    if not all(block.shape.affine for block in faces.blocks) or sides.signs is not None:
        matrix.sort_indices()
    return matrix


def same_cells(
    own: sparse.csr_array, sides: sparse.csr_array, other: sparse.csr_array
) -> sparse.csr_array:
    """Two coboundaries' signed matching of rows, from that of their `sides`: all must agree."""
    shared = sparse.csr_array(own @ sides @ other.T)
    counts = np.repeat(np.diff(own.indptr), np.diff(shared.indptr))
    shared.data = np.sign(shared.data) * (np.abs(shared.data) == counts)
    shared.eliminate_zeros()
    return shared
