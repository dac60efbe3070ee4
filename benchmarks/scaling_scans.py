"""Maps, flaws, the sweep, bands, dispersion, the Helmholtz law and streaming, for scaling.py."""

import numpy as np
from cases import scan

import tonti


def plate(scale, frames=160):
    side = round(80 * scale**0.5)
    return scan(range(frames), side, side)


def on_a_plate(job):
    def make(scale):
        data = tonti.read(plate(scale))
        return lambda: job(data)

    return make


def helmholtz(scale):
    record = scan(range(2), *[round(200 * scale**0.5)] * 2)[0]
    angles = np.arange(12)
    waves = sum(
        np.exp(1.5j * (record.x * np.cos(a) + record.y * np.sin(a)) + 1j * a) for a in angles
    )
    field = (waves + 0.1 * np.random.default_rng(0).standard_normal(waves.shape)).drop_vars("t")
    return lambda: tonti.fit(field.rename("u"), "helmholtz", map=True).maps


def in_blocks(scale):
    data = tonti.read(plate(scale, 300))
    return lambda: tonti.fit(data, "wave", block=600_000).flaws


JOBS = {
    "fit and flaws": on_a_plate(lambda data: tonti.fit(data, "wave").flaws),
    "fit and maps": on_a_plate(lambda data: tonti.fit(data, "wave", map=True).maps),
    "fit and sweep": on_a_plate(lambda data: tonti.fit(data, "wave").sweep),
    "fit in a band": on_a_plate(lambda data: tonti.fit(data, "wave", band="0.5:0.9")),
    "dispersion": on_a_plate(tonti.dispersion),
    "Helmholtz map": helmholtz,
    "fit and flaws in blocks": in_blocks,
}
