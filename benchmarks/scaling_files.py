"""Reading, pictures, the report and saving, for the scaling benchmark."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from cases import scan

import tonti


def reading(name, write, **options):
    def make(scale):
        folder = tempfile.TemporaryDirectory()
        write(scan(range(50 * scale), 64, 64), Path(folder.name, name))
        return lambda: tonti.read(Path(folder.name, name), **options)

    return make


def long_table(field, path):
    field.to_dataframe().to_csv(path, float_format="%.6g")


def wide_table(field, path):
    """Ten times the columns, which costs more than ten times the rows."""
    table = pd.DataFrame(field.to_numpy().reshape(512, -1), pd.RangeIndex(512, name="t"))
    table.rename(columns="x={}mm".format).to_csv(path, float_format="%.6g")


def workbook(field, path):
    field[:, 0].to_pandas().to_excel(path)


def netcdf(field, path):
    field.to_netcdf(path, engine="h5netcdf", encoding={"u": {"zlib": True}})


def frames(field, path):
    path.mkdir()
    for number, frame in enumerate(field.to_numpy()):
        tifffile.imwrite(path / f"frame{number}.tif", frame)


def picture(scale):
    folder, field = tempfile.TemporaryDirectory(), scan(range(24 * scale), 128, 128)
    return lambda: tonti.plot(field, style="volume", save=Path(folder.name, "scene.png")).close()


def saving(scale):
    side = round(48 * np.sqrt(scale))
    folder, result = tempfile.TemporaryDirectory(), tonti.fit(scan(range(120), side, side), "wave")

    def job():
        result.save(folder.name)
        return tonti.load(folder.name).maps

    return job


JOBS = {
    "read a long CSV": reading("long.csv", long_table),
    "read a wide CSV": reading("wide.csv", wide_table),
    "read a workbook": reading("book.xlsx", workbook),
    "read compressed NetCDF": reading("scan.nc", netcdf),
    "read a folder of TIFF frames": reading("frames", frames),
    "draw a scan as a volume": picture,
    "save with the report, and load": saving,
}
