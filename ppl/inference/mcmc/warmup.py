"""Warm-up: windows of growing length, each of which tunes the step and ends with a new metric."""

from collections.abc import Callable
from statistics import median  # NumPy's would import `numpy.ma`, a twentieth of a first answer

import numpy as np

from ppl.blas import OneThread
from ppl.inference.kernels.chains import Chains, Draws, Metric
from ppl.inference.mcmc.form import Form
from ppl.inference.mcmc.metric import mismatch

Estimate = Callable[[Draws], Metric]

WINDOWS = (10, 15, 25, 60)
LAST_WINDOW = 40  # for the step alone
LONGEST_WINDOW = 1000
STRAGGLING = 8  # a chain is moved if its step is so many times shorter than most
SETTLED = 2.0  # the metric is settled once no scale is wrong by this factor


def warm_up(
    chains: Chains,
    estimate: Estimate,
    length: int | None,
    budget: float,
    *,
    gradients: bool,
    patience: int = 1,
    form: Form | None = None,
) -> int:
    """Tune the chains and return the iterations taken. With no `length`, go on until the metric has settled."""
    if length == 0:
        return 0
    records = chains.records
    records["adapting"] = 1
    windows = [patience * window for window in WINDOWS] if length is None else _share_out(length)
    for number, window in enumerate(windows):
        draws = chains.advance(window, "warming up", gradients=gradients)
        if chains.run.stop.is_set():
            break
        if gradients and chains.size == chains.density.size:
            draws = _without_stragglers(chains, draws)
        may_go_on = length is None and number == len(windows) - 1 and 2 * window <= LONGEST_WINDOW
        with OneThread():
            if form and (mapped := form.reconsider(draws)):
                draws = mapped
                windows += [window] * (length is None)
            elif may_go_on and chains.work < budget and _unsettled(draws, chains):
                windows.append(2 * window)
            chains.use(estimate(draws))
    last = patience * LAST_WINDOW if length is None else length - sum(windows)
    steps = chains.advance(last, "warming up").statistics["step_size"]
    records["adapting"] = 0
    if steps.size:
        records["step_size"] = np.exp(median(np.log(steps[:, steps.shape[1] // 2 :]).mean(axis=1)))
    return sum(windows) + last


def _without_stragglers(chains: Chains, window: Draws) -> Draws:
    """A chain that is stuck down a narrow neck would spoil the metric, so it starts again beside another.

    If that neck was a mode of some weight, the check for lost modes reports it.
    """
    steps = chains.records["step_size"]
    typical = np.argsort(steps)[chains.count // 2]
    stuck = steps < steps[typical] / STRAGGLING
    if not stuck.any():
        return window
    assert window.gradients is not None
    for values in window.points, window.gradients, window.statistics:
        values[stuck] = values[typical][::-1]
    steps[stuck] = steps[typical]
    chains.move_to(window.points[:, -1])
    return window


def _share_out(length: int) -> list[int]:
    """Doubling windows that fill three quarters of the length."""
    windows, window, left = [], 10, length - max(length // 4, min(length, 10))
    while left >= window:
        windows.append(window if left >= 3 * window else left)
        left, window = left - windows[-1], 2 * window
    return windows


def _unsettled(window: Draws, chains: Chains) -> bool:
    heights, half = window.statistics["lp"], len(window) // 2
    still_climbing = (heights[:, half:].mean(axis=1) - heights[:, :half].mean(axis=1)).max()
    return bool(still_climbing > 3 + 1.5 * chains.density.size**0.5) or mismatch(window, chains.metric) > SETTLED
