"""A cluster's Compton y and temperature, its spectrum, and how its amplitudes depend on the lens.

python analysis/sz_temperature.py STORE temperature.png
"""

import argparse

import arviz as az
import matplotlib.pyplot as plt
import numpy as np

import pcatde_dist
from pcatde_dist.analysis.plots.sz import plot_sz_spectrum, plot_y_and_temperature

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("store")
parser.add_argument("picture")
args = parser.parse_args()

result = pcatde_dist.sz(args.store)
print(result)
low, high = az.hdi(result.temperature, 0.95)
print(f"95% of the temperature's draws lie from {low:.1f} to {high:.1f} keV")

posterior = pcatde_dist.open_run(args.store).tree["posterior"]
if "einstein_radius" in posterior:
    for label in posterior["template"].values:
        draws = posterior["einstein_radius"], posterior["template_amplitude"].sel(template=label)
        print(f"{label} and the Einstein radius correlate by {np.corrcoef(*map(np.ravel, draws))[0, 1]:.2f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
plot_sz_spectrum(left, result)
plot_y_and_temperature(right, result)
figure.savefig(args.picture)
