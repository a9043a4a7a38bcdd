"""The updates of the hyperparameters."""
