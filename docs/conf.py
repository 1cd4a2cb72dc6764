"""Sphinx settings for the manual."""

import sys
from importlib.metadata import version as installed_version
from pathlib import Path

from pygments.lexers.special import TextLexer
from sphinx.highlighting import lexers

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = "PML"
release = installed_version("pml-ppl")
extensions = ["myst_parser", "distribution_tables"]
exclude_patterns = ["_build"]
highlight_language = "text"
html_show_copyright = False
myst_heading_anchors = 3
lexers["pml"] = TextLexer()
