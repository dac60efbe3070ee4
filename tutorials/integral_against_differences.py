# %% [markdown]
# # Integrals against finite differences
#
# Burgers' equation, u_t = -u u_x + 0.1 u_xx, has exact solutions: u = -0.2 φ_x / φ for any positive
# φ that obeys the heat equation.

# %%
import numpy as np
import xarray as xr

import tonti

grid = xr.Dataset(coords={"t": np.linspace(0, 3, 120), "x": np.linspace(0, 12, 240)})
modes = {0.7: 0.3, 1.6: 0.3, 2.9: 0.25}
waves = {k: a * np.exp(-0.1 * k**2 * grid.t + 1j * k * (grid.x + k)) for k, a in modes.items()}
u = (0.2 * sum(k * wave.imag for k, wave in waves.items()) / (1 + sum(waves.values()).real)).rename(
    "u"
)

# %% [markdown]
# A second difference divides the noise by the square of the step, so the finer the sampling, the
# worse it gets. Add 5% noise, and u_xx is lost in it.

# %%
noisy = u + 0.05 * float(u.std()) * np.random.default_rng(0).standard_normal(u.shape)
signal, noise = (float(each.diff("x", 2).std()) for each in (u, noisy - u))
print(f"in a second difference, the noise is {noise / signal:.1f} times the signal")

# %% [markdown]
# The integral form never differences the data. It sums the balance over a neighbourhood with
# smooth weights, and by Stokes' theorem the derivatives move on to the weights. `compare` fits the
# same law in each way, and tunes every rival with the answer in hand.

# %%
comparison = tonti.compare(u, truth="u_t = -u*u_x + 0.1*u_xx", noise=0.05, noise_levels=(0.01, 0.5))
print(comparison)
comparison.save("tonti-tutorial/comparison")
comparison

# %% [markdown]
# Local polynomials filter noise too, but they filter each term differently, so a wide window
# changes the coefficients. In the integral form all terms share one set of weights, and a true law
# holds at any width: its error stays small at every size.
#
# Choosing terms is harder than fitting them. Here are sparse regression on differences, and the
# search.

# %%
print(tonti.baseline(noisy, derivatives="differences"))
result = tonti.discover(noisy)
print(result)
