# %% [markdown]
# # Discrete exterior calculus in ten minutes
#
# A physical quantity belongs to a kind of cell: a temperature to points, a voltage to edges, a flux
# to faces. A **k-cochain** has one number for each k-cell, the quantity's integral over it. Two
# operators on cochains make the whole calculus. The mesh here is a ring of triangles.

# %%
import numpy as np
from scipy.spatial import Delaunay

import tonti
from tonti.dec import SimplicialComplex, de_rham, flat, hodge_decomposition, solve_poisson

circles = [r * np.exp(2j * np.pi * np.arange(n := int(60 * r)) / n) for r in np.linspace(1, 2, 11)]
points = np.concatenate(circles).view(float).reshape(-1, 2)
cells = Delaunay(points).simplices
mesh = SimplicialComplex(points, cells[np.hypot(*points[cells].mean(axis=1).T) > 1])
print("points, edges, triangles:", [mesh.count(k) for k in range(3)])
print("pieces, holes, cavities:", mesh.betti())

# %% [markdown]
# ## d knows only what touches what
#
# The **coboundary** `d` sums a cochain over each cell's boundary. It is the gradient, the curl and
# the divergence, and its matrix holds only 0 and ±1. So the curl of a gradient vanishes on any
# mesh, and Stokes' theorem is exact: the curl of (-y, x) is 2, times each triangle's area.

# %%
height = de_rham(mesh, 0, lambda p: p[:, 0] * p[:, 1])
curl_of_gradient = abs(height.d().d().values).max()
swirl = flat(mesh, lambda p: np.c_[-p[:, 1], p[:, 0]])
curls = abs(swirl.d().values) / mesh.volumes(2)
print(f"curl of a gradient: {curl_of_gradient:.0e}; curl of the swirl: {curls.mean():.12f}")

# %% [markdown]
# ## The star knows lengths and materials
#
# The **Hodge star** takes a cochain to the dual cells, which cross the primal ones. It turns the
# drop in temperature along an edge into the heat that flows across it. Every constitutive law is
# such a link, and it is the only place where a discretisation approximates.
#
# d, star, d is the Laplacian. Hold the inner circle at 0 and the outer one at 1; the exact
# temperature is log r / log 2.

# %%
radius, rim = np.hypot(*points.T), mesh.boundary_points
temperature = solve_poisson(mesh, source=0, fixed=rim, values=radius[rim] - 1)
error = abs(temperature.values - np.log2(radius)).max()
imbalance = np.delete(temperature.d().star().d().values, rim)
print(f"largest error {error:.1e}; heat lost in an inner dual cell {abs(imbalance).max():.0e}")
tonti.plot(temperature, save="tonti-tutorial/temperature.png")

# %% [markdown]
# ## Cochains of different kinds do not mix

# %%
try:
    temperature + temperature.d()
except tonti.InputError as refusal:
    print(refusal)

# %% [markdown]
# ## Holes leave a trace
#
# Any flow is a gradient, plus a curl, plus a harmonic part with one degree of freedom for each
# hole. Take a uniform wind and a vortex; the decomposition separates them.

# %%
wind = flat(mesh, lambda p: np.c_[1 + 0 * p[:, 0], 0 * p[:, 0]])
vortex = flat(mesh, lambda p: np.c_[-p[:, 1], p[:, 0]] / (p**2).sum(axis=1, keepdims=True))
exact, coexact, harmonic, potential = hodge_decomposition(wind + vortex)
mismatch = np.linalg.norm((harmonic - vortex).values) / np.linalg.norm(vortex.values)
print(f"the harmonic part is the vortex to within {mismatch:.1e}")
tonti.plot(harmonic, save="tonti-tutorial/vortex.png")

# %% [markdown]
# A **Tonti diagram** draws a law in these terms: d runs down the primal and the dual column, and
# links run across. tonti's search builds such diagrams. This one is the heat equation.

# %%
tonti.diagram("heat", "xy", save="tonti-tutorial/heat.svg")
