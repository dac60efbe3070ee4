"""Small meshes, and files of them in the layouts that solvers write."""

import contextlib

import h5py
import meshio
import numpy as np
import pyvista as pv
from scipy.io import netcdf_file

from tonti.dec import mesh_complex

TIMES = np.array([0.0, 0.1, 1 / 3])


def plate(nx=3, ny=2, x0=0.0):
    """Unit squares, each as two anticlockwise triangles, with z = 0."""
    x, y = np.meshgrid(x0 + np.arange(nx + 1), np.arange(ny + 1.0))
    a = np.arange(x.size).reshape(x.shape)[:-1, :-1].ravel()
    cells = np.r_[np.c_[a, a + 1, a + nx + 2], np.c_[a, a + nx + 2, a + nx + 1]]
    return np.c_[x.ravel(), y.ravel(), 0 * x.ravel()], cells


def wave(points, time=0.0):
    """Values that single precision cannot hold, and that differ at every point and time."""
    return np.pi * points[:, 0] + np.e * points[:, 1] + np.asarray(time)[..., None]


def centres(mesh):
    return np.concatenate([mesh.points[nodes].mean(axis=1) for nodes in mesh.blocks.values()])


def measure(mesh):
    complex_ = mesh_complex(mesh.points, mesh.blocks)
    return complex_.volumes(complex_.dimension).sum()


def grid(points, cells, time=0.0):
    dataset = pv.UnstructuredGrid({pv.CellType.TRIANGLE: cells}, points)
    dataset.point_data["u"] = wave(points, time)
    dataset.cell_data["c"] = wave(points[cells].mean(axis=1), time)
    return dataset


def meshio_series(path, storage="HDF", times=TIMES):
    points, cells = plate()
    with contextlib.chdir(path.parent), meshio.xdmf.TimeSeriesWriter(path.name, storage) as writer:
        writer.write_points_cells(points, [("triangle", cells)])
        for time in times:
            on_points = {"u": wave(points, time), "v": points + time}
            writer.write_data(time, on_points, {"c": [wave(points[cells].mean(axis=1), time)]})
    return path


def exodus(path, points, blocks, hdf=False, ids=None):
    """`blocks` are (number, name, element type, cells). Only the first block has the field c."""

    def names(*words):
        return np.array(words, "S33").view("S1").reshape(len(words), 33)

    arrays = {
        "time_whole": TIMES,
        "coordx": points[:, 0],
        "coordy": points[:, 1],
        "eb_prop1": np.array([block[0] for block in blocks], "i4"),
        "eb_names": names(*(block[1] for block in blocks)),
        "name_nod_var": names("u", "disp_x", "disp_y"),
        "name_elem_var": names("c"),
        "name_glo_var": names("energy"),
        "vals_nod_var1": wave(points, TIMES),
        "vals_nod_var2": points[:, 0] + TIMES[:, None],
        "vals_nod_var3": points[:, 1] + TIMES[:, None],
        "vals_elem_var1eb1": wave(points[blocks[0][3]].mean(axis=1), TIMES),
        **{f"connect{n}": block[3].astype("i4") + 1 for n, block in enumerate(blocks, 1)},
        **({} if ids is None else {"node_num_map": ids.astype("i4")}),
    }
    with h5py.File(path, "w") if hdf else netcdf_file(path, "w", version=2) as file:
        if not hdf:
            file.createDimension("time_step", None)
        for name, values in arrays.items():
            stated = blocks[int(name[7:]) - 1][2] if name.startswith("connect") else ""
            if hdf:
                file.create_dataset(name, data=values).attrs["elem_type"] = np.bytes_(stated)
                continue
            axes = [f"n{size}" for size in values.shape]
            for axis in set(axes) - set(file.dimensions):
                file.createDimension(axis, int(axis[1:]))
            if name.startswith(("vals", "time")):
                axes[0] = "time_step"
            variable = file.createVariable(name, values.dtype, axes)
            variable[:], variable.elem_type = values, stated
    return path


def item(values, **attributes):
    """An XDMF data item that holds its numbers."""
    values = np.asarray(values)
    extra = "".join(f' {name}="{value}"' for name, value in attributes.items())
    shape, text = " ".join(map(str, values.shape)), " ".join(map(str, values.ravel().tolist()))
    return f'<DataItem Dimensions="{shape}" Format="XML"{extra}>{text}</DataItem>'


def topology(cells, kind="Triangle"):
    return f'<Topology TopologyType="{kind}">{item(cells)}</Topology>'


def geometry(points):
    return f'<Geometry GeometryType="XYZ">{item(points)}</Geometry>'


def attribute(name, values, centre="Node"):
    return f'<Attribute Name="{name}" Center="{centre}">{item(values)}</Attribute>'


def collection(kind, members):
    return f'<Grid GridType="Collection" CollectionType="{kind}">{"".join(members)}</Grid>'


def xdmf(path, *grids):
    start = '<Xdmf Version="3.0" xmlns:xi="http://www.w3.org/2001/XInclude"><Domain>'
    path.write_text(f"{start}{''.join(grids)}</Domain></Xdmf>")
    return path


def pvd(path, entries):
    rows = "".join(f'<DataSet timestep="{time}" file="{name}"/>' for time, name in entries)
    path.write_text(f'<VTKFile type="Collection"><Collection>{rows}</Collection></VTKFile>')
    return path


def vtkhdf(path, parts, times, timed):
    """Partitions (points, triangles) that are stored once, with the fields u and c at each time."""
    points, cells = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    middles, steps = np.concatenate([p[c].mean(axis=1) for p, c in parts]), np.arange(len(times))
    arrays = {
        "NumberOfPoints": [len(p) for p, _ in parts],
        "NumberOfCells": [len(c) for _, c in parts],
        "NumberOfConnectivityIds": [c.size for _, c in parts],
        "Points": points,
        "Connectivity": cells.ravel(),
        "Offsets": np.concatenate([3 * np.arange(len(c) + 1) for _, c in parts]),
        "Types": np.full(len(cells), 5, np.uint8),
        "PointData/u": wave(points, times).ravel(),
        "CellData/c": wave(middles, times).ravel(),
    }
    history = {
        "Values": times,
        "NumberOfParts": 0 * steps + len(parts),
        **dict.fromkeys(("PartOffsets", "PointOffsets"), 0 * steps),
        **dict.fromkeys(("CellOffsets", "ConnectivityIdOffsets"), 0 * steps[:, None]),
        "PointDataOffsets/u": steps * len(points),
        "CellDataOffsets/c": steps * len(cells),
    }
    with h5py.File(path, "w") as file:
        root = file.create_group("VTKHDF")
        root.attrs.update(Version=[2, 0], Type=np.bytes_("UnstructuredGrid"))
        root.update(arrays)
        if timed:
            root.create_group("Steps").update(history)
            root["Steps"].attrs["NSteps"] = len(times)
    return path
