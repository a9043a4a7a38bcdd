"""Settings for Sphinx, which builds these pages as a site."""

import pcatde_dist

project = html_title = "pcatde-dist"
release = pcatde_dist.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
autodoc_typehints = "none"  # the docstrings give them in words
autodoc_member_order = "bysource"
html_theme = "furo"
html_show_copyright = False
