"""Sphinx settings for the manual."""

import sys
from pathlib import Path

import ppl

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = "PML"
release = ppl.__version__
extensions = ["myst_parser", "distribution_tables"]
exclude_patterns = ["_build"]
highlight_language = "text"
html_show_copyright = False
myst_heading_anchors = 3
