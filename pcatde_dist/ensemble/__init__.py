"""Chains on Ray, and the coordinator that schedules them."""

import logging

# In a notebook, importing Ray would ask for a package that only its own widgets need.
logging.getLogger("ray.widgets.util").addFilter(lambda record: record.levelno > logging.INFO)
