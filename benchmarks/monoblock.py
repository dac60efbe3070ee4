"""Temperature-dependent links on the MOOSE monoblock, against the tables of its input deck.

python benchmarks/monoblock.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import tonti

LAW = "C(T)*T_t = div(k(T)*grad(T))"
LINKS = {"k": "spline", "C": "spline"}


def main(folder):
    tables = pd.read_csv(folder / "truth_tables.csv").groupby(["block", "quantity"])
    data = tonti.read(next(folder.glob("*.e")), fields="T=temperature")
    for block, result in tonti.fit(data, LAW, links=LINKS, region="all").regions.items():
        curves = result.laws[0].curves
        span = np.linspace(*curves["k"].ranges[0], 50)
        k, rho, cp = (
            np.interp(span, *tables.get_group((block, name))[["T_degC", "value"]].to_numpy().T)
            for name in ("k_W_mK", "rho_kg_m3", "cp_J_kgK")
        )
        # Temperature alone fixes the two links only up to a common factor.
        ratios = {
            "diffusivity": curves["k"](span) / curves["C"](span) / (k / (rho * cp)),
            "k(T)/k(T0)": curves["k"](span) / curves["k"](span[0]) / (k / k[0]),
            "C(T)/C(T0)": curves["C"](span) / curves["C"](span[0]) / (rho * cp / (rho * cp)[0]),
        }
        worst = ", ".join(f"{name} {abs(ratio - 1).max():.1%}" for name, ratio in ratios.items())
        print(f"{block}, {span[0]:.0f} to {span[-1]:.0f} °C, {result.verdict}: {worst}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
