"""A simulated inspection, from scan to law to flaw."""

from dataclasses import replace

import numpy as np

from ..meshes.samples import FLAW_CENTRE, PLATE_SPEED, flawed_plate
from .discovery import discover
from .result import Result
from .running import Progress


def demo(progress: Progress | None = None) -> Result:
    """Simulate a noisy ultrasound scan of a plate with a hidden flaw, and discover its law."""
    if progress:
        progress("simulating a scan")
    result = discover(flawed_plate(), progress=progress)
    residual = result.residual
    peak = residual[np.unravel_index(np.nanargmax(residual), residual.shape)]
    notes = (
        (
            f"the simulated plate has a wave speed of {PLATE_SPEED:g} m/s and a flaw at x = "
            f"{FLAW_CENTRE[0]:g} mm, y = {FLAW_CENTRE[1]:g} mm"
        ),
        f"the residual peaks at x = {float(peak.x):g} mm, y = {float(peak.y):g} mm",
    )
    return replace(result, notes=(*result.notes, *notes))
