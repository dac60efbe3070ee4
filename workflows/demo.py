"""A simulated inspection, from scan to law to flaw."""

from dataclasses import replace

from ..meshes.samples import FLAW_CENTRE, PLATE_SPEED, flawed_plate
from .discovery import discover
from .origin import origin_of
from .result import Result
from .running import Progress


def demo(progress: Progress | None = None) -> Result:
    """Simulate a noisy ultrasound scan of a plate with a hidden flaw, and discover its law."""
    if progress:
        progress("simulating a scan")
    result = discover(flawed_plate(), map=True, progress=progress)
    note = (
        f"the simulated plate has a wave speed of {PLATE_SPEED:g} m/s and a flaw at x = "
        f"{FLAW_CENTRE[0]:g} mm, y = {FLAW_CENTRE[1]:g} mm"
    )
    return replace(result, notes=(*result.notes, note), origin=origin_of("demo", None, {}))
