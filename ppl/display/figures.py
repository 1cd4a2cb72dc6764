"""The look of every plot, and a figure's way into SVG."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.rcsetup
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.scale import SymmetricalLogScale

from ppl.arrays import Floats
from ppl.errors import printable

BLUE, RED, GREY, INK = "#2a6fb0", "#c8452f", "#9aa3af", "#1f2630"
SMALL, WIDE = (3.7, 2.2), (5.2, 3.0)  # inches
LONGEST_LABEL = 28
FAR = 8  # times the size of the bulk
STYLE = {
    "text.parse_math": False,  # `$x$` in a label is text
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "ppl",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=[BLUE, "#e08a1e", "#3a9a6e", "#8d5fb3", "#4bb3c9", "#8a6d3b"]),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], GREY),
    **dict.fromkeys(["axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor", "text.color"], "#39424e"),
    "axes.formatter.limits": (-3, 6),
    "axes.formatter.useoffset": False,
    "date.converter": "concise",
    "savefig.dpi": 150,
}


@contextmanager
def styled() -> Iterator[None]:
    """Goes round all plotting. It leaves the caller's settings as they were."""
    log = logging.getLogger("matplotlib")
    level = log.level
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        log.setLevel(logging.ERROR)
        try:
            yield
        finally:
            log.setLevel(level)


def new_axes(size: tuple[float, float] = WIDE) -> Axes:
    return Figure(figsize=size).add_subplot()


def make_room(axes: Axes, side: str, bulk: Floats, data: Floats) -> bool:
    """Where outliers would flatten the bulk to a line, the scale turns logarithmic beyond it. Says whether it did."""
    reach = float(np.nanmax(np.abs(bulk)))
    if is_needed := bool(0 < FAR * reach < np.abs(data).max()):
        axes.set(**{f"{side}scale": SymmetricalLogScale(None, linthresh=reach, linscale=2)})
        getattr(axes, f"{side}axis").set_major_formatter("{x:g}")
        axes.autoscale_view()
    return is_needed


def svg_of(axes: Axes) -> str:
    figure, text = axes.figure, io.StringIO()
    assert isinstance(figure, Figure)
    if len(figure.axes) == 1:
        figure.set_layout_engine("none")
        figure.tight_layout(pad=0.5)
        figure.set_layout_engine(None)  # or saving would draw it all twice
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return text.getvalue()[text.getvalue().index("<svg") :]


def short(label: object) -> str:
    text = printable(str(label))
    return text if len(text) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 9]}…{text[-8:]}"
