"""The method of lines: a law on a complex, as ordinary differential equations."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from scipy.interpolate import make_interp_spline
from scipy.sparse.linalg import splu

from ..dec import InputError, Measurement
from ..dec.linear import diagonal
from .evaluation import evaluate
from .evolution import Fluxes, jets_of
from .functions import Factor, Polynomial, arguments, partial_of_sum
from .operators import Lattices, Operators
from .terms import Jet

Block = tuple[str, int]
"""A field, and how often it is differentiated in time."""


class _Link(NamedTuple):
    """`outer` @ function(leaves): each leaf is a matrix that acts on all values, or an array."""

    outer: sparse.csr_array
    function: Polynomial
    leaves: Mapping[Jet, sparse.csr_array | np.ndarray]


class Lines:
    """The state holds each advanced field, and its lower time derivatives, at its `free` points.

    All other values are `given`: the rim, and fields that have no equation.
    """

    def __init__(
        self,
        equations: Mapping[str, Fluxes],
        orders: Mapping[str, int],
        data: Measurement,
        space: Operators,
    ) -> None:
        self._equations, self._orders, self._space = equations, orders, space
        self._time, flat = data.lines[0], (0,) * (len(data.axes) - 1)
        self._lattices = {field.name: field.lattices[1:] or flat for field in data.fields}
        blocks = [(name, k) for name, order in orders.items() for k in range(order + 1)]
        self._starts = {block: space.size * index for index, block in enumerate(blocks)}
        self._size = space.size * len(blocks)
        linear, links = self._assemble()
        broken = linear @ np.ones(self._size)
        for link in links:
            inner = (m @ np.ones(self._size) for m in link.leaves.values() if m.ndim > 1)
            broken += link.outer @ sum(inner, np.ones(space.size))
        rows = np.isfinite(broken)
        self.free = dict(zip(equations, rows.reshape(len(equations), -1), strict=True))
        if not rows.any():
            raise InputError("every point lies on the rim, so there is nothing to predict")
        self._linear = linear[rows]
        self._links = [link._replace(outer=link.outer[rows]) for link in links]
        self.blocks = [(name, k) for name in equations for k in range(orders[name])]
        self._state = self._places(self.blocks)
        self._rates = self._places([(name, k + 1) for name, k in self.blocks])
        self._highest = self._places([(name, orders[name]) for name in equations])
        self._given: list[tuple[np.ndarray, Callable[[float], np.ndarray]]] = []

    def drive(self, times: np.ndarray, values: Mapping[str, np.ndarray]) -> None:
        """Take the given values from smooth fields, each (instants, points)."""
        self._given = []
        for name, order in self._orders.items():
            rim = np.flatnonzero(~self.free.get(name, np.zeros(self._space.size, bool)))
            if not len(rim):
                continue
            spline = make_interp_spline(times, values[name][:, rim], min(5, len(times) - 1))
            for k in range(order + 1):
                if self._is_read(places := self._starts[name, k] + rim):
                    self._given.append((places, lambda t, s=spline, k=k: s(t, k)))

    def state(self, values: Callable[[Block], np.ndarray | float]) -> np.ndarray:
        """A vector in the state's layout, from each block's values on all points."""
        parts = (np.broadcast_to(values(b), self._space.size)[self.free[b[0]]] for b in self.blocks)
        return np.concatenate(list(parts))

    def rate(self, t: float, state: np.ndarray) -> np.ndarray:
        values = self._values(t, state)
        residual = self._linear @ values
        for link in self._links:
            residual += link.outer @ self._evaluated(link.function, link, t, values)
        values[self._highest] = -self._inverse_mass(t, values)(residual)
        return values[self._rates]

    def linearised(self, t: float, state: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """The change of the rate with the state, with the mass held fixed."""
        values = self._values(t, state)
        slopes, solve = self._slopes(t, values)[:, self._state], self._inverse_mass(t, values)
        return lambda change: self._lifting @ change - self._leading @ solve(slopes @ change)

    def jacobian(self, t: float, state: np.ndarray) -> sparse.csc_array:
        """The same as a matrix; only if the mass is `diagonal`."""
        slopes = self._slopes(t, self._values(t, state))
        scaled = diagonal(1 / slopes[:, self._highest].diagonal()) @ slopes[:, self._state]
        return sparse.csc_array(self._lifting - self._leading @ scaled)

    @cached_property
    def diagonal(self) -> bool:
        """Whether each balance has only its own field's highest derivative, at its own point."""
        return all(
            (word, jet) == ("", Jet(name, "t" * self._orders[name]))
            for name, equation in self._equations.items()
            for word, flux in equation.items()
            for jet in jets_of({word: flux})
            if self._is_highest(jet)
        )

    def halves(self) -> np.ndarray | None:
        """A mask on the state such that each side's rate depends only on the other side."""
        edges = [
            ((name, k), (name, k + 1)) for name, k in self.blocks if (name, k + 1) in self.blocks
        ]
        for name, equation in self._equations.items():
            read = {(jet.name, jet.along.count("t")) for jet in jets_of(equation)}
            if any(field != name and self._is_highest(Jet(field, "t" * k)) for field, k in read):
                return None
            edges += [((name, self._orders[name] - 1), b) for b in read if b in self.blocks]
        side: dict[Block, bool] = {}
        for seed in self.blocks:
            reached = [] if seed in side else [(seed, True)]
            while reached:
                block, colour = reached.pop()
                if block not in side:
                    reached += [(e[e[0] == block], not colour) for e in edges if block in e]
                if side.setdefault(block, colour) != colour:
                    return None
        return self.state(side.__getitem__).astype(bool)

    def _assemble(self) -> tuple[sparse.csr_array, list[_Link]]:
        rows, links, size = [], [], self._space.size
        for index, (name, equation) in enumerate(self._equations.items()):
            home, row = self._lattices[name], sparse.csr_array((size, self._size))
            place = sparse.eye_array(size * len(self._equations), size, k=-size * index)
            for word, flux in equation.items():
                rest = {}
                for function, weight in flux.items():
                    jets = arguments(function)
                    if jets and function == (Factor(jets[0]),) and not jets[0].coordinate:
                        row += weight * self._reader(jets[0], word, home)
                    else:
                        rest[function] = weight
                if rest:
                    jets = {jet for function in rest for jet in arguments(function)}
                    leaves = {jet: self._leaf(jet, home) for jet in jets - {Jet("t", "", True)}}
                    outer = sparse.csr_array(place @ self._space.matrix(word, home, home))
                    links.append(_Link(outer, rest, leaves))
            rows.append(row)
        return sparse.csr_array(sparse.vstack(rows)), links

    def _leaf(self, jet: Jet, home: Lattices) -> sparse.csr_array | np.ndarray:
        return (
            self._space.coordinate(jet.name, home)
            if jet.coordinate
            else self._reader(jet, "", home)
        )

    def _reader(self, jet: Jet, word: str, home: Lattices) -> sparse.csr_array:
        """From all values to a derivative of one jet."""
        own = self._space.matrix(jet.along.replace("t", "") + word, self._lattices[jet.name], home)
        columns = own.indices.astype(np.int64) + self._starts[jet.name, jet.along.count("t")]
        return sparse.csr_array((own.data, columns, own.indptr), (self._space.size, self._size))

    def _places(self, blocks: Sequence[Block]) -> np.ndarray:
        return np.concatenate([self._starts[b] + np.flatnonzero(self.free[b[0]]) for b in blocks])

    def _is_read(self, places: np.ndarray) -> bool:
        leaves = (m for link in self._links for m in link.leaves.values() if sparse.issparse(m))
        return any(
            np.isin(sparse.csr_array(m).indices, places).any() for m in (self._linear, *leaves)
        )

    def _is_highest(self, jet: Jet) -> bool:
        return jet.name in self._equations and jet.along.count("t") == self._orders[jet.name]

    def _values(self, t: float, state: np.ndarray) -> np.ndarray:
        """All values, with zeros for the highest derivatives that are yet to be found."""
        values = np.zeros(self._size)
        values[self._state] = state
        for places, given in self._given:
            values[places] = given(t)
        return values

    def _evaluated(
        self, function: Polynomial, link: _Link, t: float, values: np.ndarray
    ) -> np.ndarray:
        def leaf(jet: Jet) -> torch.Tensor:
            if jet not in link.leaves:
                clock = self._time.clock
                now = t if clock is None else np.interp(t, self._time.points, clock)
                return torch.tensor(now, dtype=torch.float64)
            own = link.leaves[jet]
            return torch.from_numpy(own @ values) if own.ndim > 1 else torch.tensor(own)

        return evaluate(function.items(), leaf).detach().expand(self._space.size).numpy()

    def _slopes(self, t: float, values: np.ndarray) -> sparse.csr_array:
        """The derivative of the residual with respect to all values."""
        total = self._linear
        for link in self._links:
            for jet, leaf in link.leaves.items():
                if not jet.coordinate:
                    slope = partial_of_sum(link.function.items(), jet)
                    gain = np.nan_to_num(self._evaluated(slope, link, t, values))
                    total = total + link.outer @ diagonal(gain) @ leaf
        return sparse.csr_array(total)

    def _inverse_mass(self, t: float, values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        if not self._masses:
            return self._constant_inverse
        if not self.diagonal:
            return _solver(self._slopes(t, values)[:, self._highest])
        varying = (link.outer @ self._evaluated(f, link, t, values) for link, f in self._masses)
        mass = sum(varying, self._constant_mass.diagonal())
        return lambda residual: residual / mass

    @cached_property
    def _masses(self) -> list[tuple[_Link, Polynomial]]:
        """The factors of highest derivatives that depend on the state."""
        return [
            (link, partial_of_sum(link.function.items(), jet))
            for link in self._links
            for jet in link.leaves
            if self._is_highest(jet)
        ]

    @cached_property
    def _constant_mass(self) -> sparse.csr_array:
        return self._linear[:, self._highest]

    @cached_property
    def _constant_inverse(self) -> Callable[[np.ndarray], np.ndarray]:
        mass = self._constant_mass.diagonal()
        return (lambda residual: residual / mass) if self.diagonal else _solver(self._constant_mass)

    @cached_property
    def _lifting(self) -> sparse.csr_array:
        """The rates that are themselves part of the state."""
        return diagonal(np.ones(self._size))[self._rates][:, self._state]

    @cached_property
    def _leading(self) -> sparse.csr_array:
        return diagonal(np.ones(self._size))[self._rates][:, self._highest]


def _solver(mass: sparse.csr_array) -> Callable[[np.ndarray], np.ndarray]:
    try:
        return splu(sparse.csc_array(mass)).solve
    except RuntimeError as error:
        raise InputError("the law cannot be solved for its highest time derivatives") from error
