"""Every target for speed and memory, each as a ratio measured side by side.

PyWSINDy is used if its `wsindy` module can be imported; else one FFT stands in for it.
"""

import argparse
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import scipy.fft
import xarray as xr
from cases import scan, timed
from stopwatch import isolated, peak_megabytes

import tonti

SMALL = (500, 200, 200)


def least_seconds(job, data, repeats=3):
    return min(timed(job, data)[1] for _ in range(repeats))


def plate(path):
    return scan(range(SMALL[0]), *SMALL[1:]) if path is None else xr.load_dataarray(path)


def discovery(path):
    field = plate(path)
    tonti.discover(field[:40, :40, :40])  # imports aside
    first, memory = timed(tonti.discover, field)[1], peak_megabytes()
    return min(first, least_seconds(tonti.discover, field, 1)), memory


def weak_form_fit(path):
    """PyWSINDy with its automatic settings, told that the law is of second order in time."""
    import torch
    from wsindy import WSINDy

    field = plate(path).transpose("x", "y", "t").astype(float)
    axes = [torch.tensor(field[name].to_numpy(), dtype=torch.float64) for name in field.dims]
    orders = [[0, 0, 2], [0, 0, 0], [1, 0, 0], [0, 1, 0], [2, 0, 0], [0, 2, 0]]

    def job(values):
        model = WSINDy(values, orders, [[0], [1], [2]], axes, names=["u"], verbosity=False)
        model.build_lhs("u_tt")
        model.set_library(*model.create_default_library())
        model.MSTLS()

    return timed(job, torch.from_numpy(np.ascontiguousarray(field)))[1], peak_megabytes()


def against_the_peer(path):
    ours, memory = isolated(discovery, path)
    fft = least_seconds(scipy.fft.rfftn, plate(path).to_numpy().astype(float))
    print(f"discover: {ours:.2f} s, {memory:.0f} MB; {ours / fft:.1f}x one FFT (target 15x)")
    if not find_spec("wsindy"):
        return ours <= 15 * fft
    theirs, their_memory = isolated(weak_form_fit, path)
    print(
        f"PyWSINDy: {theirs:.1f} s, {their_memory:.0f} MB; tonti is {theirs / ours:.1f}x faster "
        f"(target 10x) in {memory / their_memory:.2f} of its memory (target 0.5)"
    )
    return theirs >= 10 * ours and memory <= their_memory / 2


def against_a_copy():
    field = scan(range(SMALL[0]), *SMALL[1:]).astype(float)
    ours = least_seconds(lambda data: tonti.fit(data, "wave", window=15), field)
    copy = least_seconds(np.copy, field.to_numpy())
    print(f"fit with a law and a window: {ours:.2f} s; {ours / copy:.1f}x one copy (target 10x)")
    return ours <= 10 * copy


def write_scan(path, shape):
    stored = np.lib.format.open_memmap(path, "w+", "f4", shape)
    for start in range(0, shape[0], 50):
        stored[start : start + 50] = scan(range(start, min(start + 50, shape[0])), *shape[1:])


def streamed(path):
    def job(source):
        result = tonti.discover(source, axes="t,y,x", spacing={"t": 0.05, "y": 0.4, "x": 0.25})
        return result, result.maps, result.flaws

    tonti.discover(scan(range(40), 40, 40))  # imports aside
    (result, _, flaws), seconds = timed(job, path)
    speed = result.laws[0]["wave speed"]
    found = f"{result.verdict}, speed {speed.value:.7f} ± {speed.stderr:.0e}, {len(flaws)} flaws"
    return seconds, peak_megabytes(), found


def against_a_small_scan(gigabytes):
    side, costs = round((gigabytes * 1e9 / 4 / 2000) ** 0.5), []
    for shape in (SMALL, (2000, side, side)):
        with tempfile.TemporaryDirectory() as folder:
            isolated(write_scan, path := Path(folder) / "scan.npy", shape)
            seconds, memory, found = isolated(streamed, path)
        costs.append((seconds / np.prod(shape), memory))
        print(f"{4e-9 * np.prod(shape):.2f} GB: {seconds:.1f} s, {memory:.0f} MB; {found}")
    (small, _), (large, memory) = costs
    print(f"time per sample: {large / small:.2f}x the small scan's (target 1.5x, in 1500 MB)")
    return large <= 1.5 * small and memory < 1500


def script(name, *arguments):
    return not subprocess.call([sys.executable, Path(__file__).with_name(name), *arguments])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plate", type=Path, help="a scan as NetCDF; default: a simulated one")
    parser.add_argument("--pde-find", type=Path, help="folder with Rudy et al.'s three .mat files")
    parser.add_argument("--gigabytes", type=float, default=8, help="the size of the large scan")
    parser.add_argument("--only", nargs="+", metavar="PART", help="some of the parts, by name")
    options = parser.parse_args()
    published = ["--pde-find", options.pde_find] if options.pde_find else []
    parts = {
        "plate": lambda: against_the_peer(options.plate),
        "copy": against_a_copy,
        "pysindy": lambda: script("against_pysindy.py", *published),
        "libigl": lambda: script("against_libigl.py"),
        "mesh": lambda: script("mesh_against_grid.py"),
        "large": lambda: against_a_small_scan(options.gigabytes),
    }
    missed = [name for name in options.only or parts if not parts[name]()]
    print(f"missed: {', '.join(missed) or 'nothing'}")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
