"""The templates and the lens, outside the ideal model."""
