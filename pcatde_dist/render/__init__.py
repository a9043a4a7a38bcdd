"""Fast forms of the model maps, for the sampler and the analysis alike."""
