"""The pilot chain's rounds, which a coordinator counts without importing the kernels."""

CLEAR_ROUNDS = 5  # with only the clear sources taken off the maps
FREE_ROUNDS = 14  # with all of them, in which terms of the noise may come and go
FILLING_ROUNDS = 5  # the first of those, while the faint sources are still too few
AVERAGING_ROUNDS = 9  # with ever shorter steps
ROUNDS = CLEAR_ROUNDS + FREE_ROUNDS + AVERAGING_ROUNDS
