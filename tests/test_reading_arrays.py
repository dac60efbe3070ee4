import json
from functools import partial

import h5py
import numpy as np
import pytest
import tifffile
import xarray as xr
import zarr
from known import coefficients, motion, noisy, sound, steps
from scipy.io import savemat

import tonti

FIELD = sound()[:12, :10, :14]
STEPS = {"t": 0.12, "x": 0.25, "y": 0.3}


def matlab_73(path, variables):
    """As MATLAB writes it: HDF5 after a text block, transposed, with vectors as matrices."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in variables.items():
            values = np.atleast_2d(values).T
            if values.dtype.kind == "c":
                values = np.rec.fromarrays([values.real, values.imag], names="real,imag")
            stored = file.create_dataset(name, data=values, compression="gzip")
            stored.attrs["MATLAB_class"] = np.bytes_("char" if name == "title" else "double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def hdf5(path, u):
    with h5py.File(path, "w") as file:
        file["scan/u"] = u.transpose("y", "t", "x").values
        file["axes/x"], file["axes/y"] = 1000 * u.x.values, u.y.values
        file["axes/x"].attrs["units"] = "mm"
        file["comment"], file.attrs["fs"] = "warm day", 1 / 0.12


def plain_zarr(path, u):
    group = zarr.open_group(path, mode="w")
    for name in ("u", *u.dims):
        group.create_array(name, data=(u if name == "u" else u[name]).values)


def imagej(path, u, **how):
    metadata = {"axes": "TYX", "finterval": 0.12, "unit": "m"}
    frames = u.transpose("t", "y", "x").values.astype("f4")
    tifffile.imwrite(path, frames, imagej=True, resolution=(4, 1 / 0.3), metadata=metadata, **how)


def folder(name, write, along):
    def save(path, u):
        path.mkdir()
        (path / "notes.txt").write_text("warm day")
        for n, part in enumerate(u.transpose(*along).values):
            write(path / name.format(n), part)

    return save


GIVEN = {"spacing": STEPS}
WRITERS = {
    "new.mat": (
        lambda path, u: matlab_73(
            path,
            {
                "s/u": u.values + 0j,
                "s/x": u.x.values[:, None],
                "y": u.y.values,
                "t": u.t.values,
                "title": np.ones(5000, "u2"),
            },
        ),
        {},
    ),
    "bare.mat": (lambda path, u: matlab_73(path, {"u": u.values}), GIVEN | {"axes": "x,y,t"}),
    "a.h5": (hdf5, {}),
    "netcdf.h5": (lambda path, u: u.to_netcdf(path, engine="h5netcdf"), {}),
    "group.nc": (lambda path, u: u.to_netcdf(path, engine="h5netcdf", group="a/b"), {}),
    "descending.nc": (lambda path, u: u[::-1, :, ::-1].to_netcdf(path, engine="h5netcdf"), {}),
    "a.zarr": (lambda path, u: u.to_dataset().to_zarr(path, consolidated=False), {}),
    "old.zarr": (lambda path, u: u.to_dataset().to_zarr(path, zarr_format=2), {}),
    "plain.zarr": (plain_zarr, {}),
    "settings.npz": (lambda path, u: np.savez(path, u=u, x=u.x, y=u.y, dt=0.12, about={}), {}),
    "big-endian.npy": (
        lambda path, u: np.save(path, u.values.astype(">f8", "F")),
        GIVEN | {"axes": "x,y,t"},
    ),
    "a.tif": (imagej, {}),
    "big-endian.tif": (partial(imagej, byteorder=">"), {}),
    "compressed.tif": (partial(imagej, compression="zlib"), {}),
    "frames": (folder("{}.tiff", tifffile.imwrite, "tyx"), GIVEN),
    "lines": (folder("FRD {}.tas", np.savetxt, "ytx"), GIVEN | {"axes": "y,t,x"}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_container_gives_the_same_grid(tmp_path, name):
    write, options = WRITERS[name]
    write(tmp_path / name, FIELD)
    data = tonti.read(tmp_path / name, **options)
    (field,) = data.fields
    np.testing.assert_allclose(field.values, FIELD.transpose("t", "x", "y"), rtol=1e-7)
    assert {axis.name: axis.step for axis in data.axes} == pytest.approx(STEPS)


@pytest.mark.parametrize(
    "name", ["new.mat", "a.h5", "group.nc", "settings.npz", "big-endian.npy", "a.tif"]
)
def test_a_cut_file_is_refused(tmp_path, name):
    write, options = WRITERS[name]
    write(tmp_path / name, FIELD)
    whole = (tmp_path / name).read_bytes()
    for share in (0.01, 0.3, 0.6):
        (tmp_path / name).write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(tonti.InputError, match="cannot read"):
            tonti.read(tmp_path / name, **options)


@pytest.mark.parametrize("name", ["a.tif", "frames"])
def test_images_beyond_the_memory_limit_are_cropped_on_disk(tmp_path, monkeypatch, name):
    write, options = WRITERS[name]
    write(tmp_path / name, FIELD)
    monkeypatch.setattr("tonti.dec.stored._MOST_AT_ONCE", FIELD.size // 2)
    data = tonti.read(tmp_path / name, crop="x=0.5:1.5,t=0.24:", **options)
    expected = FIELD[2:7, :, 2:].transpose("t", "x", "y")
    np.testing.assert_allclose(data.fields[0].values, expected, rtol=1e-7)


def test_a_missing_scan_line_keeps_its_place(tmp_path):
    write, options = WRITERS["lines"]
    write(tmp_path / "scan", FIELD)
    (tmp_path / "scan" / "FRD 4.tas").unlink()
    values = tonti.read(tmp_path / "scan", **options).fields[0].values
    np.testing.assert_allclose(values, FIELD.where(FIELD.y != FIELD.y[4]).transpose("t", "x", "y"))


def test_a_folder_of_traces_is_a_line_if_it_has_a_spacing(tmp_path):
    for n in range(12):
        FIELD[n, 0].to_series().to_csv(tmp_path / f"p{n}.csv")
    np.testing.assert_allclose(
        tonti.read(tmp_path, spacing="x=1mm").fields[0].values, FIELD[:, 0].T
    )
    assert len(tonti.read(tmp_path).axes[0].stretches) == 12


def test_unequal_steps_in_space_need_the_order_of_the_axes():
    with pytest.raises(tonti.InputError, match=r"--axes x,y,t or .*--axes y,x,t"):
        tonti.read({"u": FIELD.values, "t": FIELD.t.values}, spacing="x=1mm,y=2mm")


def test_a_pickle_codec_in_zarr_is_refused(tmp_path):
    WRITERS["old.zarr"][0](tmp_path, FIELD)
    about = json.loads((tmp_path / "x" / ".zarray").read_text())
    (tmp_path / "x" / ".zarray").write_text(json.dumps(about | {"compressor": {"id": "pickle"}}))
    with pytest.raises(tonti.InputError, match="pickle"):
        tonti.read(tmp_path)


def test_too_large_a_field_is_refused_unread_and_can_be_cropped(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("u", (5000, 5000, 5000), "f4", chunks=(8, 8, 8))[:8, :8, :8] = np.eye(8)
    with pytest.raises(tonti.InputError, match="--crop"):
        tonti.read(tmp_path / "a.h5", axes="t,x,y")
    data = tonti.read(tmp_path / "a.h5", axes="t,x,y", crop="t=:7,x=:7,y=:7")
    np.testing.assert_array_equal(data.fields[0].values[3], np.eye(8))


@pytest.mark.parametrize(
    "crop", ["x=0.5mm:2mm,t=:1", {"x": ("0.2cm", "500um"), "t": (None, 1)}, ["x=0.5:2", "t=0:1"]]
)
def test_crop_selects_ranges_in_any_unit(crop):
    field = FIELD[::-1].assign_coords(x=FIELD.x[::-1].assign_attrs(units="mm"))
    data = tonti.read(field, crop=crop)
    np.testing.assert_array_equal(data.fields[0].values, FIELD[2:9, :, :9].transpose("t", "x", "y"))
    np.testing.assert_array_equal(data.axes[1].written, FIELD.x[2:9][::-1])


@pytest.mark.parametrize(
    ("crop", "cause"),
    [
        ("x=50:60", "runs from 0 to 2.75"),
        ("z=0:1", "names 'z'"),
        ("x=1", "a range"),
        ("t=1s:2s", "no unit"),
    ],
)
def test_a_wrong_crop_names_its_cause(crop, cause):
    with pytest.raises(tonti.InputError, match=cause):
        tonti.read(FIELD, crop=crop)


def test_a_complex_field_is_kept_if_static_and_split_if_not(tmp_path):
    phasor = np.exp(1j * FIELD)
    savemat(tmp_path / "a.mat", {"u": phasor[..., 0].values})
    for source in (tmp_path / "a.mat", phasor[..., 0], phasor[..., :1]):
        data = tonti.read(source, spacing="x=1mm,y=1mm")
        np.testing.assert_array_equal(
            data.fields[0].values, phasor[..., :1].transpose("t", "x", "y")
        )
    real, imaginary = tonti.read(phasor).fields
    np.testing.assert_array_equal(
        real.values + 1j * imaginary.values, phasor.transpose("t", "x", "y")
    )


def test_values_that_netcdf_never_wrote_are_missing(tmp_path):
    field = FIELD.where(FIELD.t < 1.5, 9.969209968386869e36)
    field.to_netcdf(tmp_path / "a.nc", engine="h5netcdf", encoding={"u": {"_FillValue": None}})
    assert np.isnan(tonti.read(tmp_path / "a.nc").fields[0].values).sum() == 120


def test_a_wave_in_int16_has_the_speed_that_it_has_in_float64():
    counts = (2000 * sound() + 3000).round()
    wide, narrow = (coefficients(tonti.discover(counts.astype(kind))) for kind in (float, "i2"))
    assert narrow == pytest.approx(wide, rel=1e-6)
    assert narrow == pytest.approx({"u_tt": 1, "lap(u)": -2.25}, rel=1e-5)


@pytest.mark.parametrize(
    ("make", "law"),
    [
        (sound, {"u_tt": 1, "lap(u)": -2.25}),
        (lambda: motion(lambda q, v: -4 * q - 0.2 * v, 1, 20), {"u_tt": 1, "u": 4, "u_t": 0.2}),
    ],
)
def test_one_nan_leaves_the_law(make, law):
    field = noisy(make(), 0.01)
    field.values.flat[field.size // 3 + 17] = np.nan
    result = tonti.discover(field)
    assert (result.verdict, coefficients(result)) == ("law", pytest.approx(law, rel=5e-3))


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        (FIELD * np.nan, "every value of u is missing"),
        (FIELD[0, 0] * np.nan, "every value of u is missing"),
        (FIELD * 0 + 3, "constant"),
        (xr.DataArray(np.sin(steps(10, 1)), dims="t"), "10 samples"),
    ],
)
def test_data_without_a_law_in_it_is_refused_with_the_cause(field, cause):
    with pytest.raises(tonti.InputError, match=cause):
        tonti.discover(field)


def test_a_measurement_is_read_as_it_is():
    data = tonti.read(FIELD)
    assert tonti.read(data) is data


def test_a_file_for_each_instant(tmp_path):
    for n in range(14):
        FIELD[..., n].to_netcdf(tmp_path / f"step{n}.nc", engine="h5netcdf")
    data = tonti.read(sorted(tmp_path.iterdir()))
    np.testing.assert_array_equal(data.fields[0].values, FIELD.transpose("t", "x", "y"))


def test_a_mat_file_that_crashes_scipy_is_refused(tmp_path):
    savemat(tmp_path / "a.mat", {"u": np.eye(9)})
    content = bytearray((tmp_path / "a.mat").read_bytes())
    content[176:178] = b"\x09\x7f"  # the type of the values, which SciPy looks up unchecked
    (tmp_path / "a.mat").write_bytes(content)
    with pytest.raises(tonti.InputError, match="damaged"):
        tonti.read(tmp_path / "a.mat")
