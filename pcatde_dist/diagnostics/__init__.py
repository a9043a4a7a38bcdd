"""Traces, R-hat, ESS, and the one verdict on whether a run has converged."""
