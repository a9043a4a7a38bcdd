"""The posterior, in plain NumPy. `posterior.log_posterior` is the definition that the sampler is held to."""
