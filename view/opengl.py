"""VTK kills its process where OpenGL is missing, so another process tries first."""

import ctypes
import os
import pickle
import platform
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from .styles import Style
from .subjects import Subject

ADVICE = "3D pictures need OpenGL (on Debian or Ubuntu: apt install libegl1 libgl1-mesa-dri)"
_SECONDS = 120
_PROBE = """
import vtkmodules.vtkRenderingOpenGL2
from vtkmodules.vtkRenderingCore import vtkRenderWindow
window = vtkRenderWindow()
window.SetOffScreenRendering(True)
window.Render()
assert window.SupportsOpenGL()
print(window.GetClassName())
"""


@cache
def _window_class() -> bytes | None:
    return _run(["-c", _PROBE], b"")


def available() -> bool:
    return _window_class() is not None


def has_screen() -> bool:
    """Whether a window can open. Without an X server, VTK falls back to EGL or OSMesa."""
    unwanted = os.environ.get("PYVISTA_OFF_SCREEN", "").lower() == "true"
    headless = any(kind in (_window_class() or b"EGL") for kind in (b"EGL", b"OSOpenGL"))
    return not (unwanted or headless)


def drawn_apart(subject: Subject, style: Style | None) -> Future[bytes | None]:
    """A scene as a PNG, which another process starts to draw; None if that fails."""
    if platform.libc_ver()[0] == "glibc":
        # glibc keeps a fit's freed arrays, which would add to the renderer's 400 MB.
        ctypes.CDLL(None).malloc_trim(0)
    return ThreadPoolExecutor(1).submit(_run, ["-m", __name__], pickle.dumps((subject, style)))


def _run(arguments: list[str], message: bytes) -> bytes | None:
    try:
        return subprocess.run(
            [sys.executable, "-P", *arguments],
            input=message,
            capture_output=True,
            check=True,
            timeout=_SECONDS,
        ).stdout
    except (subprocess.SubprocessError, OSError):
        return None


if __name__ == "__main__":
    from .scenes import Scene

    sys.stdout.buffer.write(Scene(*pickle.load(sys.stdin.buffer))._repr_png_())
