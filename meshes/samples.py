"""Simulated measurements. They share no code with the nets, so they can test them."""

import numpy as np
import xarray as xr
from numpy import fft

PLATE_SPEED = 3100.0
"""m/s"""
FLAW_CENTRE = (21.0, 12.5)
"""mm"""


def flawed_plate(noise: float = 0.1, seed: int = 0) -> xr.DataArray:
    """An ultrasound scan of a 32 mm plate with a hidden spot in which sound is 15% slower.

    Pulses near 1 MHz start outside the scanned square. `noise` is relative to the scan's spread.
    """
    cells, scanned, frames, substeps = 192, 128, 300, 4
    step, interval, wavenumber = 0.25, 0.05, 2.0
    axis = step * np.arange(cells)
    x, y = np.meshgrid(axis, axis, indexing="ij")
    speed = (
        PLATE_SPEED
        / 1000
        * (1 - 0.15 * np.exp(-((np.hypot(x - FLAW_CENTRE[0], y - FLAW_CENTRE[1]) / 1.1) ** 4)))
    )

    k = 2 * np.pi * np.hypot(fft.fftfreq(cells, step)[:, None], fft.rfftfreq(cells, step))
    sources = np.zeros((cells, cells))
    sources[[160, 30, 150], [40, 160, 165]] = 1
    u = fft.irfft2(fft.rfft2(sources) * np.exp(-(((k - wavenumber) / 0.6) ** 2)))
    # This Laplacian makes leapfrog steps exact in the sound plate.
    dt = interval / substeps
    laplacian = -((k * np.sinc(PLATE_SPEED / 1000 * k * dt / (2 * np.pi))) ** 2)
    velocity, scan = np.zeros_like(u), np.empty((frames, scanned, scanned))
    for frame in scan:
        frame[:] = u[:scanned, :scanned]
        for _ in range(substeps):
            velocity += dt * speed**2 * fft.irfft2(laplacian * fft.rfft2(u))
            u = u + dt * velocity

    scan = scan / scan.std() + noise * np.random.default_rng(seed).standard_normal(scan.shape)
    coordinates = {
        "t": ("t", interval * np.arange(frames), {"units": "us"}),
        "x": ("x", axis[:scanned], {"units": "mm"}),
        "y": ("y", axis[:scanned], {"units": "mm"}),
    }
    return xr.DataArray(scan.astype(np.float32), coordinates, ("t", "x", "y"), "u", {"units": "nm"})
