# %% [markdown]
# # An ultrasound scan with a flaw
#
# A laser vibrometer scans a plate: 128 × 128 points, 300 instants, 10% noise. Somewhere in the
# plate sound is 15% slower. Your own scan can be any xarray object or NetCDF file with coordinates.

# %%
import tonti
from tonti.meshes.samples import flawed_plate

scan = flawed_plate(noise=0.1)
print(scan.coords)
tonti.plot(scan, save="tonti-tutorial/scan.png")

# %% [markdown]
# `discover` is not told that these are waves. With `map=True` it then lets the law's coefficient
# vary over the plate, and lists the places that stand out.

# %%
result = tonti.discover(scan, map=True)
print(result)

# %% [markdown]
# The plate's true speed is 3100 m/s. The flaw lies at x = 21 mm, y = 12.5 mm.

# %%
speed = result.maps["speed"]
print(f"median speed {float(speed.median()):.0f} m/s, lowest {float(speed.min()):.0f} m/s")
print(result.flaws)
tonti.plot(result, "speed", save="tonti-tutorial/speed.png")

# %% [markdown]
# In (x, y, t), the residual shows when each pulse met the flaw.

# %%
tonti.plot(result, style="volume", save="tonti-tutorial/residual-in-time.png")

# %% [markdown]
# The report has all of it in one file. From a shell, this is
# `tonti discover scan.nc --map --out results`.

# %%
tonti.report(result, save="tonti-tutorial/scan.html")
