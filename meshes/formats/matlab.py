"""MATLAB files before version 7.3. SciPy's reader can crash on a damaged one."""

from pathlib import Path
from typing import Any


def read_variables(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    return loadmat(path, simplify_cells=True)
