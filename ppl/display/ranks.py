"""The plot of a calibration: how far the distribution function of each variable's ranks is from the uniform one."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from ppl.arrays import Floats
from ppl.display.figures import BLUE, GREY, RED, SMALL, short, styled
from ppl.results.atomic import replacing

MOST_PANELS, MOST_LINES, COLUMNS = 18, 30, 3
GRID = np.linspace(0, 1, 101)
BAND, BAND_TRIALS = 0.99, 2000


@dataclass(frozen=True)
class Panel:
    name: str
    fault: str | None
    ranks: Floats  # (round, element)
    worst: int


def write_ranks(panels: Sequence[Panel], path: str | os.PathLike[str], form: str) -> None:
    shown = panels[:MOST_PANELS]
    columns = max(1, min(len(shown), COLUMNS))
    rows = max(1, math.ceil(len(shown) / columns))
    with styled():
        figure = Figure(figsize=(SMALL[0] * max(columns, 1.6), SMALL[1] * rows + 0.6), layout="constrained")
        for number, panel in enumerate(shown):
            _draw(figure.add_subplot(rows, columns, number + 1), panel)
        others = f", for {len(shown)} of {len(panels)} variables" * (len(panels) > len(shown))
        figure.suptitle(f"One calibrated line stays in the band {BAND:.0%} of the time{others}", size=10)
        figure.supxlabel("rank of the truth among the draws", size=9)
        figure.supylabel("ECDF less uniform", size=9)
        with replacing(path) as file:
            figure.savefig(file, format=form, metadata={"Date": None} if form == "svg" else None)


def _draw(axes: Axes, panel: Panel) -> None:
    count, size = panel.ranks.shape
    gaps = (panel.ranks[:, :, None] <= GRID).mean(axis=0) - GRID
    axes.fill_between(GRID, *_band(count), color=GREY, alpha=0.25, linewidth=0)
    axes.plot(GRID, gaps[:: math.ceil(size / MOST_LINES)].T, color=BLUE, alpha=0.25, linewidth=0.7)
    axes.plot(GRID, gaps[panel.worst], color=RED if panel.fault else BLUE, linewidth=1.5)
    axes.set_title(f"{short(panel.name)}: {panel.fault or 'ok'}", loc="left")
    axes.set_xlim(0, 1)


def _band(count: int) -> Floats:
    """Limits that a whole line of uniform ranks keeps within, by simulation (Säilynoja, Bürkner and Vehtari 2022)."""
    cells, inner = np.diff(GRID), GRID[1:-1]
    below = np.random.default_rng(0).multinomial(count, cells, BAND_TRIALS).cumsum(axis=1)[:, :-1]
    tails = np.minimum(stats.binom.cdf(below, count, inner), stats.binom.sf(below - 1, count, inner))
    level = np.quantile(tails.min(axis=1), 1 - BAND)
    return np.pad(stats.binom.ppf([[level], [1 - level]], count, inner) / count - inner, [(0, 0), (1, 1)])
