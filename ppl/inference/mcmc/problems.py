"""What a density and its trajectories show beyond any chains' points: missed peaks, jumps and rough geometry."""

from collections.abc import Sequence

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.inference.kernels.chains import Draws
from ppl.inference.mcmc.verdict import MODES, SWAPS, Verdict, standardised
from ppl.inference.protocols import Density
from ppl.inference.start import Peak

LEAST_BFMI = 0.3
MOST_SATURATED = 0.05
MOST_IRREVERSIBLE = 0.3
LEAST_JUMP = 0.1  # nats
JUMP_SUSPECTS, JUMP_GRID, JUMP_ZOOMS = 100, 33, 6
JUMPS = "The density jumps"
NARROW = "if it is a scale, give it a prior that keeps away from zero"


def lost_mode(points: Floats, peaks: Sequence[Peak], density: Density) -> list[str]:
    """Chains that agree may all have missed a peak that the search for starts found, or left it while warming up."""
    rows = points[:, :: -(-points.shape[1] // 100)].reshape(-1, density.size)
    if (position := missed_peak(rows, peaks, density)) is None:
        return []
    return [
        f"The posterior has {MODES} of {density.coordinate(position)}, and no chain stayed in "
        f"one that may hold real weight. Use more `chains`. {SWAPS}"
    ]


def missed_peak(rows: Floats, peaks: Sequence[Peak], density: Density) -> int | None:
    """A coordinate in which a peak lies beyond all these draws, across a valley."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    for peak in peaks:
        beyond = np.maximum(low - peak.point, peak.point - high) / peak.widths
        if beyond.max() > 2:
            nearest = rows[np.abs((rows - peak.point) / peak.widths).max(axis=1).argmin()]
            heights, gradients = density.value_and_gradient(np.linspace(peak.point, nearest, 20))
            is_summit = np.abs(gradients[0] * peak.widths).max() < 0.3
            if is_summit and heights.min() < min(heights[0], heights[-1]) - 2:
                return int(beyond.argmax())
    return None


@np.errstate(all="ignore")
def jump(points: Floats, verdict: Verdict, density: Density) -> list[str]:
    """No gradient shows a step in the density, so neither longer nor finer trajectories will cross one."""
    suspects = np.argsort(verdict.sizes)
    suspects = suspects[~density.discrete[suspects]]
    # The culprit may mix best of all, between two steps, while it keeps the step size too short for the rest.
    suspects = np.delete(suspects, slice(JUMP_SUSPECTS // 2, -JUMP_SUSPECTS // 2))
    for position in suspects.tolist():
        values = points[:, :, position]
        if _jumps(density, points[0, -1], position, values.min() - values.std(), values.max() + values.std()):
            return [
                f"{JUMPS} along {density.coordinate(position)}, as it does where an unknown is compared or "
                "rounded, and no gradient shows that. Use the method `mh`, make that unknown an integer, or smooth "
                "the step with `sigmoid`."
            ]
    return []


def _jumps(density: Density, point: Floats, position: int, low: float, high: float) -> bool:
    """Zoom in on the sharpest bend. A curve, a kink or a cliff flattens out, and a step keeps its height."""
    line = np.tile(point, (JUMP_GRID, 1))
    for _ in range(JUMP_ZOOMS):
        line[:, position] = np.linspace(low, high, JUMP_GRID)
        heights = density.log_density(line)
        rises = np.diff(heights)
        bends = np.nan_to_num(np.abs(np.diff(rises)), posinf=0)  # a hard limit is reported by its divergences
        sharpest = bends.argmax()
        if bends[sharpest] < LEAST_JUMP + 1e-9 * abs(heights[sharpest]):
            return False
        low, high = line[[sharpest, sharpest + 2], position]
    return bool(bends[sharpest] > 1000 * np.median(np.abs(rises)))  # beside a pole, the density is steep too


@np.errstate(all="ignore")
def trajectory_problems(kept: Draws, density: Density, max_depth: int) -> list[str]:
    """What only Hamiltonian trajectories can show."""
    statistics, problems = kept.statistics, []
    if (flagged := rough(kept)).any():
        what = "diverged" if statistics["diverging"].any() else "were cut short by sharp curvature"
        problems.append(
            f"{flagged.sum():,} of {flagged.size:,} trajectories {what}{_whereabouts(kept, flagged, density)}, "
            f"so the draws may miss part of the posterior. Raise `target_accept` or, {NARROW}. If the density "
            "drops to zero there, make that limit a bound of the prior, or use the method `mh`."
        )
    saturated = (statistics["tree_depth"] >= max_depth).mean()
    if saturated > MOST_SATURATED:
        problems.append(
            f"{saturated:.0%} of trajectories reached the depth limit of {max_depth}, so the chains explore slowly. "
            "Raise `max_depth`, or narrow the priors of unknowns that the data say little about."
        )
    if len(kept) >= 100:
        energy = statistics["energy"]
        bfmi = ((np.diff(energy) ** 2).mean(axis=1) / energy.var(axis=1)).min()
        if bfmi < LEAST_BFMI:
            link = np.abs(np.einsum("cd,cdi->i", standardised(energy), standardised(kept.points)))
            coordinate = density.coordinate(int(link.argmax()))
            problems.append(
                f"The posterior has a funnel or a heavy tail along {coordinate}, and the chains may "
                f"miss its ends (E-BFMI {bfmi:.2f}, where {LEAST_BFMI} is wanted). Use lighter tails or, {NARROW}."
            )
    return problems


def rough(kept: Draws) -> Bools:
    """The trajectories that diverged or, if very many were, that were cut short."""
    diverging, irreversible = kept.statistics["diverging"], kept.statistics["irreversible"]
    return irreversible if irreversible.mean() > MOST_IRREVERSIBLE and not diverging.any() else diverging


def _whereabouts(kept: Draws, flagged: Bools, density: Density) -> str:
    """The coordinate in which the places of the trouble differ most from the draws."""
    points = kept.points
    centre = kept.brinks / flagged.sum() if kept.statistics["diverging"].any() else points[flagged].mean(axis=0)
    shifts = np.nan_to_num((centre - points.mean(axis=(0, 1))) / points.std(axis=(0, 1)), posinf=0, neginf=0)
    position = int(np.abs(shifts).argmax())
    coordinate = density.coordinate(position)
    if abs(shifts[position]) * flagged.sum() ** 0.5 < 2:
        return f", perhaps because of {coordinate}"
    return f", mostly where {coordinate} is {'large' if shifts[position] > 0 else 'small'}"
