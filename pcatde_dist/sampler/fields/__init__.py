"""The Gaussian fields' update, their part in the source moves, and the settling of their strengths."""
