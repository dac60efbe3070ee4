"""The whole of `discover` against one PySINDy weak-form fit, as a ratio of times in one run."""

import sys
import warnings

import numpy as np
import pysindy
from cases import chosen, noisy, timed

import tonti
from tonti.search import moves, suited, vector_moves

TARGET = 0.25


def weak_form_fit(field):
    grid = np.stack(np.meshgrid(*(field[axis] for axis in field.dims), indexing="ij"), axis=-1)
    library = pysindy.WeakPDELibrary(
        function_library=pysindy.PolynomialLibrary(2, include_bias=False),
        derivative_order=4 if field.ndim == 2 else 2,
        spatiotemporal_grid=grid,
        K=400,
    )
    optimizer = pysindy.STLSQ(threshold=0.05, normalize_columns=True)
    with warnings.catch_warnings(action="ignore"):
        pysindy.SINDy(optimizer, library).fit(field.values[..., None], t=field.t.values)


def discover_afresh(field):
    """Without the nets that an earlier search built."""
    suited._vocabulary.cache_clear()
    vector_moves.components.cache_clear()
    moves.routes.cache_clear()
    return tonti.discover(field)


def main():
    fields, repeats = chosen(__doc__, repeats=5)
    tonti.discover(fields["wave"][:30, :30, :30])  # imports aside

    print("case     noise  verdict  discover  PySINDy  ratio")
    ratios = []
    for name, clean in fields.items():
        for level in (0, 0.5, 1):
            draws = [noisy(clean, level, seed) for seed in range(repeats)]
            runs = [(*timed(discover_afresh, u), timed(weak_form_fit, u)[1]) for u in draws]
            ours, theirs = (np.median([run[column] for run in runs]) for column in (1, 2))
            verdicts = "/".join({run[0].verdict for run in runs})
            ratios.append(ours / theirs)
            times = f"{ours:7.3f} s {theirs:6.3f} s"
            print(f"{name:8} {level:5.0%}  {verdicts:7} {times}  {ratios[-1]:5.2f}")
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
