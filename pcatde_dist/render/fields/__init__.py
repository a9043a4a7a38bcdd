"""Fast forms of the Gaussian fields: their maps, their conditional distribution, and its mean."""
