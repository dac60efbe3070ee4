# %% [markdown]
# # Heat on a finite-element mesh
#
# First we need a solver's output. Three hot spots spread through an insulated plate with a hole:
# linear elements, implicit Euler, and a diffusivity of 0.02.

# %%
from pathlib import Path

import numpy as np
from scipy.sparse.linalg import splu
from scipy.spatial import Delaunay

import tonti
from tonti.dec import SimplicialComplex
from tonti.meshes.formats import MeshFile, write_mesh

lattice = np.indices((61, 41)).reshape(2, -1).T / 40
circle = 0.2 * np.exp(2j * np.pi * np.arange(50) / 50).view(float).reshape(-1, 2)
centre = np.array([0.9, 0.5])
points = np.r_[lattice[np.hypot(*(lattice - centre).T) > 0.215], centre + circle]
cells = Delaunay(points).simplices
cells = cells[np.hypot(*(points[cells].mean(axis=1) - centre).T) > 0.2]

mesh, step = SimplicialComplex(points, cells), 0.01
mass, stiffness = mesh.star(0, kind="galerkin"), mesh.d(0).T @ mesh.star(1) @ mesh.d(0)
solve = splu((mass + step * 0.02 * stiffness).tocsc()).solve
spots = {(0.4, 0.3): 0.1, (0.55, 0.7): 0.07, (1.25, 0.6): 0.13}
frames = [sum(np.exp(-(((points - at) / width) ** 2).sum(axis=1)) for at, width in spots.items())]
for _ in range(60):
    frames.append(solve(mass @ frames[-1]))

Path("tonti-tutorial").mkdir(exist_ok=True)
file, times = "tonti-tutorial/plate.xdmf", step * np.arange(len(frames))
write_mesh(file, MeshFile(points, {"triangle": cells}, times, {"T": np.array(frames)}))

# %% [markdown]
# From here on, the file could come from FEniCS, MOOSE or any other solver. tonti recognises the
# solver's scheme, so the error of implicit Euler does not pass for a term of the law.

# %%
result = tonti.discover(file)
print(result)
tonti.plot(file, time=0.2, save="tonti-tutorial/plate.png")

# %% [markdown]
# Now fit on the first half and predict the second. The walls are insulated, so the prediction
# takes nothing from the later data, and it keeps the total heat to rounding.

# %%
forecast = tonti.simulate(file, "heat", hold_out=0.5, boundary="insulated")
total = forecast.prediction["T"].values @ mesh.star(0).diagonal()
print(forecast)
print(f"the total heat drifts by {np.ptp(total) / total[0]:.0e}")
forecast.save("tonti-tutorial/heat")
forecast
