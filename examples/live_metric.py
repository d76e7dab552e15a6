"""
A live metric
=============

Is a service slowing down? A dashboard may use only the requests that have arrived, and what it has
drawn must not change later. ``side="past"`` does both, at whatever moments the requests come. A few
timeouts throw the trailing mean about. The trailing median ignores them, and still shows the real
slowdown at noon.

Data: simulated.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.dates import DateFormatter

import pysmooth as ps

rng = np.random.default_rng(0)
seconds = rng.exponential(4, 3600).cumsum()
time = pd.Timestamp("2024-03-01 09:00") + pd.to_timedelta(seconds, "s")
calm = time.hour < 12
latency = pd.Series(np.where(calm, 40, 75) * rng.lognormal(0, 0.25, len(time)), time)
latency[rng.random(len(time)) < 0.003] = 5000

window = {"bandwidth": pd.Timedelta(minutes=10), "kernel": "uniform", "degree": 0, "side": "past"}
mean = ps.smooth(latency, **window)
median = ps.smooth(latency, q=0.5, **window)

figure, ax = plt.subplots(figsize=(9, 3.8), layout="constrained")
ax.plot(latency, ".", color="lightgray", markersize=2)
ax.plot(mean, label="mean of the last 10 minutes")
ax.plot(median, label="median of the last 10 minutes")
ax.set(ylabel="latency (ms)", ylim=(0, 180))
ax.xaxis.set_major_formatter(DateFormatter("%H:%M"))
ax.legend()
plt.show()
