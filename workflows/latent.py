"""A fitted net's latent variables, such as momentum and flux, as fields."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from ..inet.net import Link, Net, Slot
from ..inet.problem import Problem
from ..inet.scale import Choices
from ..inet.terms import Column
from ..inet.unfolding import Unfolding
from ..meshes.blocks import in_memory
from ..meshes.units import combine
from ..search.explain import highest_orders
from ..search.laws import Law
from ..search.meaning import units_of


def latent_fields(law: Law) -> xr.Dataset:
    """Densities at the data's points, in SI, from the underfitted fields.

    What a balance's own links add to it, such as a torque, is given as its source. A balance
    of links alone, such as one of energies, gives each of them as a part.
    """
    solution, data = law.solution, law.data
    observation = solution.fits[0].design.reading.observation
    if observation.data.shape != data.shape:
        observation = Problem(in_memory(data), Choices(), highest_orders(data)).whole
    units, dimensions = units_of(solution, data, combine), [axis.name for axis in data.lines]
    places = {
        axis.name: (axis.name, axis.points, {"units": axis.unit} if axis.unit else {})
        for axis in data.lines
    }
    if sites := data.sites:
        points = sites.from_points(sites.source_points)
        places |= {name: ("point", x) for name, x in zip("xyz", points.T, strict=False)}
        dimensions.append("point")
    fields = {}
    for slot, column in _latent_columns(solution.unfolding):
        unit = units.spell(next(filter(None, map(units.dimensions.of, column)), None))
        values = np.array(observation.pointwise(solution.numeric(column)).numpy())
        if (unmeasured := observation.data.unmeasured) is not None:
            values = np.where(unmeasured, np.nan, values)
        name = slot.variable + f"[{slot.component}]" * bool(slot.component)
        fields[name.replace("/", "∕")] = dimensions, values, {"units": unit} if unit else {}
    return xr.Dataset(fields, places)


def _latent_columns(unfolding: Unfolding) -> Iterator[tuple[Slot, Column]]:
    net: Net = unfolding.net
    values = {variable.name: unfolding.value(variable.name) for variable in net.with_role("latent")}
    for balance in net.with_role("balance"):
        incoming = [relation for relation in net.relations if relation.target == balance.name]
        if len(links := [r for r in incoming if isinstance(r, Link)]) < len(incoming):
            own = unfolding.total(links)
            values[f"source in {balance.name}"] = {c: _negated(part) for c, part in own.items()}
        elif not balance.place:
            for number, link in enumerate(links, 1):
                values[f"part {number} of {balance.name}"] = unfolding.total([link])
    for name, components in values.items():
        yield from ((Slot(name, c), column) for c, column in components.items() if column)


def _negated(column: Column) -> Column:
    return {term: -weight for term, weight in column.items()}
