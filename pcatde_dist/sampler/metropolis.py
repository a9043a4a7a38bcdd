"""The Metropolis-Hastings decision, for the updates that take it in Python."""

import numpy as np


def accepts(log_ratio: float, rng: np.random.Generator) -> bool:
    """A ratio that is NaN rejects."""
    return bool(np.log(rng.random()) < log_ratio)
