"""The moves of resolved sources, which go through the fields' lattice and not through the tiles."""
