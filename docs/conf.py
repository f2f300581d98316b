"""Builds the manual as a site: sphinx-build -W docs build/docs"""

import relcore

project, release = "relcore", relcore.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinxarg.ext"]
html_theme, html_title = "furo", f"relcore {release}"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "code"  # docstrings put code between single backticks
smartquotes = False  # which would turn an option's two hyphens into a dash
autodoc_typehints = "none"  # most arguments take many forms, which the text lists
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
toc_object_entries_show_parents = "hide"
