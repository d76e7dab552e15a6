"""
A climate field with gaps
=========================

A satellite sees the sea's temperature only between the clouds, and never on land. An ordinary
filter would spread those gaps, or take them for zeros. ``ps.smooth`` uses the values that are
there, from nearby places and days, and joins the map at the date line. The middle of a continent is
out of reach, and stays empty.

Data: simulated.
"""

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import pysmooth as ps

rng = np.random.default_rng(0)
grid = {"day": np.arange(10), "lat": np.arange(-60, 61, 2), "lon": np.arange(-180, 180, 2)}
noise = xr.DataArray(rng.normal(size=(10, 61, 180)), grid)
day, lat, lon = noise.day, noise.lat, noise.lon

truth = 2 * np.cos(lat / 18) * np.sin(np.radians(2 * lon + 3 * day))
land = np.hypot(lat - 10, (lon - 20) / 1.5) < 28
cloudy = ps.smooth(noise.copy(data=rng.normal(size=noise.shape)), axis=(1, 2), bandwidth=4) > 0.03
seen = (0.7 * noise + truth).where(~cloudy & ~land)

field = ps.smooth(
    seen,
    axis=("day", "lat", "lon"),
    bandwidth={"day": 1.5, "lat": 3, "lon": 5},
    degree=0,
    period={"lon": 360},
)
filled = field.sel(day=5)
error = float(abs(field - truth).where(~land).sel(day=5).mean())

figure, axes = plt.subplots(1, 2, figsize=(9, 3), layout="constrained", sharey=True)
for ax, shown, title in zip(axes, [seen.sel(day=5), filled], ["seen", "smoothed"], strict=True):
    shown.rename("anomaly (°C)").plot(ax=ax, vmax=3, add_colorbar=ax is axes[1])
    ax.contour(lon, lat, land, [0.5], colors="black", linewidths=0.8)
    ax.set(title=title, facecolor="lightgray")
plt.show()
