"""From settings and loaded maps to the problem that the sampler solves."""
