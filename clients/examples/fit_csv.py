"""Fits a trend and a cycle to a CSV file's two columns, evenly spaced times and readings, and plots the fit.

Usage: fit_csv.py URL CSV PICTURE
"""

import sys

import numpy as np
import tensord
import tensord.array_api as xp
from matplotlib.figure import Figure

PADDING = 16  # zeros after the readings make the spectrum finer


def least_squares(columns: list[xp.Array], y: xp.Array) -> tuple[xp.Array, xp.Array]:
    """The columns' weights, and the curve that those give."""
    design = xp.stack(columns, axis=1)
    q, r = xp.linalg.qr(design)
    weights = xp.linalg.solve(r, q.T @ y)
    return weights, design @ weights


def fit(time: xp.Array, reading: xp.Array) -> xp.Array:
    known = xp.isfinite(reading)  # an empty cell is NaN
    t, y = time[known], reading[known]
    trend = [xp.ones_like(t), t - xp.mean(t)]

    rest = xp.zeros_like(reading)
    rest[known] = y - least_squares(trend, y)[1]
    samples = PADDING * rest.size
    frequency = xp.argmax(xp.abs(xp.fft.rfft(rest, n=samples))) / (samples * (time[1] - time[0]))

    phase = 2 * xp.pi * frequency * t
    (_, slope, sine, cosine), curve = least_squares([*trend, xp.sin(phase), xp.cos(phase)], y)
    print(f"slope: {slope:.4f}\nperiod: {1 / frequency:.4f}\namplitude: {xp.hypot(sine, cosine):.4f}")
    print(f"noise: {xp.std(y - curve):.4f}")
    return xp.stack([t, y, curve])


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    url, csv, picture = sys.argv[1:]
    with tensord.Client(url).session(default_float="float64") as session:
        table = xp.asarray(session.put_csv("table", csv))
        t, y, curve = np.asarray(fit(table[:, 0], table[:, 1]))

    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="time", ylabel="reading")
    axes.plot(t, y, ".", color="silver", label="readings")
    axes.plot(t, curve, label="trend and cycle")
    axes.legend()
    figure.savefig(picture)
