"""Sphinx settings for the manual."""

import sys
from pathlib import Path

import ppl

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = "PML"
release = ppl.__version__
extensions = ["myst_parser", "gallery"]
exclude_patterns = ["_build"]
highlight_language = "text"
html_theme = "furo"
html_title = f"PML {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
myst_heading_anchors = 3
