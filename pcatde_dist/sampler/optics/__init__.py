"""The moves of the beams and the offsets."""
