"""What maps are made from: a fitted record in time, or one complex field at a single frequency."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch

from ..dec import InputError, Measurement, Neighbourhood, Stencils
from .design import as_matrix
from .fit import Fit
from .observation import Observation
from .scale import Scale, strides_for
from .snapshots import Key, Snapshots, noise_variances
from .terms import Column, folded


class Record(Protocol):
    @property
    def data(self) -> Measurement: ...

    @property
    def like(self) -> Scale:
        """The kind of neighbourhood to use in space."""
        ...

    def snapshots(self, columns: Sequence[Column]) -> Snapshots: ...


@dataclass(frozen=True, eq=False)
class InTime:
    """Its rows in time have the neighbourhood `duration`, and read only the `allowed` instants."""

    observation: Observation
    duration: Neighbourhood
    like: Scale
    allowed: np.ndarray | bool = True
    entries: int = 20_000_000

    @staticmethod
    def of(fit: Fit) -> "InTime":
        """The data of a fit, at its scale."""
        time, *space = fit.design.reading.scale
        assert isinstance(time, Neighbourhood)
        return InTime(fit.design.reading.observation, time, tuple(space))

    @property
    def data(self) -> Measurement:
        return self.observation.data

    @cached_property
    def _measured(self) -> tuple[np.ndarray, np.ndarray]:
        """Instants and points, such that every pair of them was measured."""
        shape = self.data.shape
        if (missing := self.data.unmeasured) is None:
            return np.ones(shape[0], bool), np.ones(shape[1:], bool)
        missing = np.broadcast_to(missing, (len(missing), *shape[1:]))
        instants = missing[:, ~missing.all(axis=0)].mean(axis=1) < 0.5
        return np.broadcast_to(instants, shape[:1]), np.asarray(~missing[instants].any(axis=0))

    @cached_property
    def rows(self) -> Stencils | None:
        """None if no neighbourhood fits."""
        time = self.data.lines[0]
        if self.duration.width > time.reach:
            return None
        rows = self.duration.rows(time, strides_for((self.duration, *self.like))[0])
        kept = (self._measured[0] & self.allowed)[rows.columns].all(axis=1)
        return (
            replace(rows, starts=rows.starts[kept], kinds=rows.kinds[kept]) if kept.any() else None
        )

    def snapshots(self, columns: Sequence[Column]) -> Snapshots:
        if self.rows is None or not self._measured[1].any():
            raise InputError("too little was measured to make a map")
        return Snapshots.of(
            self.observation, columns, self.rows, self._measured[1], self._variances, self.entries
        )

    @cached_property
    def _variances(self) -> np.ndarray:
        return noise_variances(self.data, *self._measured)

    def changed(self, **changes: Any) -> "InTime":
        """The record with other rows in time. Its noise is not measured again."""
        other = replace(self, **changes)
        other.__dict__.update(_measured=self._measured, _variances=self._variances)
        return other


@dataclass(frozen=True, eq=False)
class AtOneFrequency:
    """The complex amplitude of one field that varies as exp(it), for linear laws."""

    data: Measurement
    like: Scale

    def snapshots(self, columns: Sequence[Column]) -> Snapshots:
        (field,), data = self.data.fields, self.data
        terms, mixing = as_matrix([folded(c, data.space) if data.sites else c for c in columns])
        orders = [term.along.count("t") for term in terms]
        parts, valid = sorted(set(orders)), np.isfinite(field.values[0])
        amplitudes = np.array([1j**n * np.where(valid, field.values[0], 0) for n in parts])
        halves = [amplitudes.real, amplitudes.imag][: 1 + np.iscomplexobj(field.values)]
        keys = [
            Key(parts.index(n), t.along.replace("t", ""))
            for n, t in zip(orders, terms, strict=True)
        ]
        values = torch.from_numpy(np.stack(halves, 1))
        return Snapshots(data.axes[1:], values, keys, mixing, valid, np.ones(valid.shape))
