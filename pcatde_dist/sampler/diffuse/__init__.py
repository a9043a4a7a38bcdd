"""The update of the backgrounds, the templates and the diffuse field, with its spectrum."""
