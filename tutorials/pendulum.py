# %% [markdown]
# # The pendulum, from its angle alone
#
# A pendulum one metre long is released at 2 radians. We record its angle with 2% noise, and tell
# tonti nothing about torque or energy.

# %%
import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

import tonti

t = np.linspace(0, 20, 2000)
swing = solve_ivp(lambda _, y: (y[1], -9.81 * np.sin(y[0])), (0, 20), (2, 0), t_eval=t, rtol=1e-10)
angle = swing.y[0] + 0.02 * swing.y[0].std() * np.random.default_rng(0).standard_normal(len(t))
record = pd.DataFrame({"t (s)": t, "theta (rad)": angle})

# %% [markdown]
# The angle lives on instants, and its change on the intervals between them. `explore` links these
# two to latent variables on the dual instants and intervals, in every possible way. A link is a sum
# of functions from the basis. Where two paths meet, they must agree: that is a hypothesis.

# %%
result = tonti.explore(record, basis="1, x, x**2, sin(x), cos(x)")
print(result)

# %% [markdown]
# The first two laws are the same physics: the balance of torque, and the conservation of energy.
# In the graph of the search, each step down adds one link.

# %%
complete = sum(state.complete for state in result.search)
print(f"{len(result.search)} nets, of which {complete} make a prediction")
tonti.diagram(result.search, save="tonti-tutorial/pendulum-search.svg")

# %% [markdown]
# The winner's latent variables were never measured. They are the angular momentum and the torque,
# for a unit moment of inertia.

# %%
law = result.laws[0]
print(law.latent())
tonti.diagram(law, save="tonti-tutorial/pendulum-net.svg")

# %% [markdown]
# A law should predict. Fit it on the first 14 seconds, and run it through the last 6.

# %%
forecast = tonti.simulate(record, "theta_tt = -a*sin(theta)")
print(forecast)
forecast.save("tonti-tutorial/pendulum")
forecast
