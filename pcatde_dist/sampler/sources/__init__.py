"""The update of the catalogue: tiles, moves and the one acceptance test."""
