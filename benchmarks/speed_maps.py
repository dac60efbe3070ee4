"""The speed map against local wavenumber estimation and finite differences, and what it costs.

Each rival gets the window that suits it best, picked knowing the answer.
"""

import sys
import time

import numpy as np
from numpy import fft
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter

import tonti
from tonti.meshes.plates import disc, waves

SIZE, FRAMES, WAVELENGTH, NOISE, MARGIN = 128, 400, 14, 0.2, 12
TARGETS = {"wavenumber": 0.5, "differences": 0.1, "cost": 3.0}
MEDIA = {
    "soft": 1 - 0.25 * disc(SIZE, (77, 58), 38, 2.6) + 0.15 * disc(SIZE, (32, 96), 16, 7),
    "sharp": 1 - 0.15 * disc(SIZE, (50, 70), 44, 1) - 0.1 * disc(SIZE, (95, 35), 8, 1),
}


def local_wavenumber(scan, width):
    """For each strong frequency, the ring of a windowed FFT that holds most power."""
    spectra, step = fft.rfft(scan.values * np.hanning(FRAMES)[:, None, None], axis=0), 2
    omegas, power = (
        2 * np.pi * fft.rfftfreq(FRAMES, float(scan.t[1])),
        (abs(spectra) ** 2).sum((1, 2)),
    )
    taper, padded = np.hanning(width + 2)[1:-1].astype("f4"), 48
    k = 2 * np.pi * np.hypot(*np.meshgrid(fft.fftfreq(padded), fft.fftfreq(padded)))
    sums = 0
    for index in np.flatnonzero(power > 0.2 * power.max()):
        field = np.pad(spectra[index].astype("c8"), width // 2, "wrap")
        windows = sliding_window_view(field, (width, width))[::step, ::step] * np.outer(
            taper, taper
        )
        local = abs(fft.fft2(windows, (padded, padded))) ** 2
        # The centroid about the peak is finer than a bin, and far steadier than the peak itself.
        weights = (local - 0.25 * local.max((2, 3), keepdims=True)).clip(0)
        sums = sums + np.array([(weights * k).sum((2, 3)) / omegas[index], weights.sum((2, 3))])
    coarse = sums[1] / sums[0]
    places = np.arange(SIZE) / step
    spread = np.array([np.interp(places, np.arange(len(row)), row) for row in np.eye(len(coarse))])
    return spread.T @ coarse @ spread


def finite_differences(scan, pooling):
    """Least squares on second differences, pooled over time and a Gaussian in space."""
    u = scan.values
    lead = np.diff(u, 2, axis=0) / float(scan.t[1]) ** 2
    laplacian = sum(np.roll(u, shift, axis) - u for shift in (1, -1) for axis in (1, 2))[1:-1]
    a, b, c = (
        gaussian_filter((x * y).sum(0), pooling, mode="wrap")
        for x, y in ((lead, lead), (lead, laplacian), (laplacian, laplacian))
    )
    return [np.sqrt(abs(ratio)) for ratio in (b / c, a / b, np.sqrt(a / c))]


def error(estimate, speed):
    inside = (np.asarray(estimate) / speed - 1)[MARGIN:-MARGIN, MARGIN:-MARGIN]
    return float(np.sqrt(np.mean(inside**2)))


def seconds(job):
    times = []
    for _ in range(5):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def main():
    print("medium  tonti   wavenumber (ratio)  differences (ratio)  map / uniform fit")
    met = True
    for name, speed in MEDIA.items():
        clean = waves(speed, FRAMES, WAVELENGTH)
        scan = clean + NOISE * np.random.default_rng(1).standard_normal(clean.shape)
        ours = error(tonti.fit(scan, "wave", map=True).maps.speed, speed)
        windowed = min(error(local_wavenumber(scan, w), speed) for w in (13, 17, 21, 27, 35))
        differences = min(
            error(c, speed) for p in (0.5, 1, 2, 4, 8) for c in finite_differences(scan, p)
        )
        uniform = seconds(lambda scan=scan: tonti.fit(scan, "wave"))
        mapped = seconds(lambda scan=scan: tonti.fit(scan, "wave", map=True).media)
        ratios = ours / windowed, ours / differences, mapped / uniform
        met &= all(ratio <= target for ratio, target in zip(ratios, TARGETS.values(), strict=True))
        print(
            f"{name:6} {ours:6.2%}  {windowed:7.2%} ({ratios[0]:.2f})      {differences:7.2%} "
            f"({ratios[1]:.3f})      {mapped:.2f} s / {uniform:.2f} s = {ratios[2]:.1f}"
        )
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
