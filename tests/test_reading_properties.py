"""Seeded draws of how a field might be stored. Each must read as the same measurement."""

import numpy as np
import pytest
from known import sound
from scipy.io import savemat

import tonti

FIELD = sound()[:9, :7, :11]
LENGTHS = {"m": 1, "mm": 1e-3, "µm": 1e-6, "inch": 0.0254, "km": 1e3}
TIMES = {"s": 1, "ms": 1e-3, "us": 1e-6, "min": 60, "hours": 3600}
TEMPERATURES = {"K": (1, 0), "mK": (1e-3, 0), "°C": (1, 273.15), "deg F": (5 / 9, 459.67 * 5 / 9)}


def as_stored(draw):
    """The field, in kelvin about 300, with other units, origins, directions and order of axes."""
    unit = draw.choice(list(TEMPERATURES))
    scale, zero = TEMPERATURES[unit]
    field = ((300 + FIELD - zero) / scale).assign_attrs(units=str(unit))
    for axis, units in (("x", LENGTHS), ("y", LENGTHS), ("t", TIMES)):
        unit = draw.choice(list(units))
        places = (FIELD[axis].values + draw.uniform(-1e3, 1e3)) / units[unit]
        field = field.assign_coords({axis: (axis, places, {"units": str(unit)})})
        field = field.isel({axis: slice(None, None, draw.choice([1, -1]))})
    return field.transpose(*map(str, draw.permutation(field.dims)))


def netcdf(field, folder, draw):
    field.to_netcdf(folder / "a.nc", engine="h5netcdf")
    return tonti.read(folder / "a.nc")


def matlab(field, folder, draw):
    vectors = {d: field[d].values.reshape(draw.permutation([1, -1])) for d in field.dims}
    savemat(folder / "a.mat", {"scan": {"u": field.values, **vectors}}, do_compression=True)
    return tonti.read(
        folder / "a.mat", units={"u": field.units} | {d: field[d].units for d in field.dims}
    )


def table(field, folder, draw):
    rows = field.to_dataframe().reset_index().sample(frac=1, random_state=draw)
    rows = rows[draw.permutation(rows.columns)]
    rows.columns = [f"{n} [{(field if n == 'u' else field[n]).units}]" for n in rows]
    separator, decimal = draw.choice([(",", "."), (";", ","), ("\t", ","), ("\t", ".")])
    rows.to_csv(folder / "a.csv", sep=str(separator), decimal=str(decimal), index=False)
    return tonti.read(folder / "a.csv")


@pytest.mark.parametrize("store", [netcdf, matlab, table])
@pytest.mark.parametrize("seed", range(12))
def test_units_origins_and_the_order_of_axes_do_not_matter(tmp_path, store, seed):
    draw = np.random.default_rng(seed)
    data = store(as_stored(draw), tmp_path, draw)
    (field,) = data.fields
    np.testing.assert_allclose(field.values - 300, FIELD.transpose("t", "x", "y"), atol=1e-9)
    assert [(axis.step, axis.even) for axis in data.axes] == [
        (pytest.approx(step), True) for step in (0.12, 0.25, 0.3)
    ]
    assert [each.unit for each in (field, *data.axes)] == ["K", "s", "m", "m"]
