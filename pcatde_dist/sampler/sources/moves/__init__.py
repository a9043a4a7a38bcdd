"""One move a file, listed in `sampler.registry`. Each returns a `Proposal`, on which `accept.py` decides.

Constants that a docstring does not derive were found by trial. They set the speed, and not the posterior.
"""
