# %% [markdown]
# # Your own net
#
# Heat spreads along a ring whose conductivity rises with temperature. We know that energy is
# conserved. We do not know the conductivity.

# %%
import numpy as np
import xarray as xr
from scipy.integrate import solve_ivp

import tonti

x, t = np.arange(128) * 2 * np.pi / 128, np.linspace(0, 2, 150)


def conductivity(T):
    return 0.05 * (1 + T**2)


def slope(f):
    return np.fft.irfft(1j * np.arange(65) * np.fft.rfft(f))


start = 1 + 0.6 * np.sin(2 * x) + 0.4 * np.cos(3 * x) + 0.2 * np.sin(5 * x)
ring = solve_ivp(
    lambda _, T: slope(conductivity(T) * slope(T)), (0, 2), start, t_eval=t, rtol=1e-8
).y
ring += 0.02 * ring.std() * np.random.default_rng(0).standard_normal(ring.shape)
data = xr.DataArray(ring, {"x": x, "t": t}, ("x", "t"), "T")

# %% [markdown]
# Write the diagram down. Say where the variables live; `d` and `dt` are coboundaries, and
# `star` crosses to the dual cells. `k(T)` is a link that is yet to be learnt.

# %%
DIAGRAM = """
measured T: points, instants
energy: dual cells, dual instants
energy = T
flux = star(-k(T)*d(T))
dt(energy) + d(flux) = 0
"""
net = tonti.net(DIAGRAM, "x")
print(net.sympy())
tonti.diagram(net, save="tonti-tutorial/own-net.svg")

# %% [markdown]
# Types catch slips. Without the star, the flux lies on the wrong cells.

# %%
try:
    tonti.net(DIAGRAM.replace("star(-k(T)*d(T))", "-k(T)*d(T)"))
except tonti.InputError as refusal:
    print(refusal)

# %% [markdown]
# Fit the net with a spline for the link, then distil the curve to a formula. The truth is
# 0.05 + 0.05 T². A basis, a formula or a torch module can take the spline's place.

# %%
result = tonti.fit(data, net, links={"k": "spline"})
k = result.laws[0].curves["k"]
print(result)
print("k(T) =", k.distil().text)
k.figure().savefig("tonti-tutorial/conductivity.png")

# %% [markdown]
# The fitted net runs forward, learnt link and all.

# %%
forecast = result.laws[0].simulate(boundary="periodic")
print(forecast)
forecast
