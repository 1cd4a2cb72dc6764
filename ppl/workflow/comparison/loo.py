"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry 2017)."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
from scipy import optimize, special

from ppl.api.fit import Fit
from ppl.api.pointwise import Pointwise, flattened
from ppl.arrays import Floats
from ppl.inference.importance import smoothed_tail, tail_length
from ppl.memory import reserve
from ppl.passes.fitted.pointwise import caveats
from ppl.results.weights import log_sums
from ppl.workflow.wording import some_of

HIGHEST_K = 0.7
WORKING_VALUES = 2**15
EVEN_ENOUGH = 0.8  # ratios with this share of effective draws are sound, whatever the shape of their tail


@dataclass(frozen=True)
class Loo:
    """The arrays have an entry for each observation."""

    names: list[str]
    elpd: Floats  # the log of its probability, given all the others
    pareto_k: Floats
    parameters: float  # the effective number
    problems: tuple[str, ...]


def loo(fit: Fit) -> Loo:
    model, posterior = fit.model, fit.posterior
    draws, length, weights = flattened(posterior.draws), math.prod(posterior.shape), posterior.weights
    if weights is not None:
        draws, weights = {name: each[weights > 0] for name, each in draws.items()}, weights[weights > 0]
    log_weights = np.full(length, -math.log(length)) if weights is None else np.log(weights / weights.sum())
    model.program.need_functions("open_fit")
    function = Pointwise(model.equations, draws)
    names, problems = function.names(model.dataset.dimensions), list(caveats(model.equations, list(draws)))
    if held := fit.options.get("point"):
        count = sum(fit.quantities[name].size for name in held)
        problems.append(
            f"Leave-one-out cannot take an observation out of the point estimate of {some_of(held)}, so the score is "
            f"too high, by up to about {count:,}. Fit without `point`, or score held-out rows with `log_predictive`."
        )
    if not draws:  # every unknown is summed out, so there is nothing to reweight
        [(_, [exact])] = function.blocks({}, 1)
        return Loo(names, np.array(exact), np.full(len(exact), -np.inf), 0.0, tuple(problems))
    reserve(8.0 * 8 * tail_length(len(log_weights)) * function.count, "leave-one-out")
    elpd, k, fitted, evenness = _by_distinct(partial(function.blocks, draws, len(log_weights)), log_weights)
    limit = min(HIGHEST_K, 1 - 1 / math.log10(max(len(log_weights), 10)))
    if unreliable := [i for i in np.argsort(-k, kind="stable") if k[i] > limit and not evenness[i] > EVEN_ENOUGH]:
        problems.append(
            f"Leave-one-out is unreliable, and likely too high, for {len(unreliable):,} of {len(k):,} observations, "
            f"whose Pareto k is over {limit:.2g}: {some_of([names[i] for i in unreliable])}. Each sways the fit too "
            "much to be taken out by reweighting. Look for outliers, or for an unknown that one observation settles; "
            "then use a heavier tail, score held-out rows with `log_predictive`, or compare by evidence."
        )
    with np.errstate(invalid="ignore"):
        return Loo(names, elpd, k, float(np.sum(fitted - elpd)), tuple(problems))


class _NotAlike(Exception):
    pass


def _by_distinct(blocks: Callable[[], Iterator[tuple[slice, Floats]]], log_weights: Floats) -> Sequence[Floats]:
    """Observations that are alike in every draw, as thousands of yes and no may be, are left out only once."""
    first = next(rest := blocks())
    _, kept, kind = np.unique(first[1].sum(axis=0), return_index=True, return_inverse=True)
    if 2 * len(kept) > len(kind):
        return leave_out(chain([first], rest), log_weights, len(kind))

    def distinct() -> Iterator[tuple[slice, Floats]]:
        for rows, block in chain([first], rest):
            if not np.array_equal(block, (few := block[:, kept]).take(kind, axis=1)):
                raise _NotAlike
            yield rows, few

    try:
        return [each[kind] for each in leave_out(distinct(), log_weights, len(kept))]
    except _NotAlike:
        return leave_out(blocks(), log_weights, len(kind))


def leave_out(
    blocks: Iterable[tuple[slice, Floats]], log_weights: Floats, count: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """From log-likelihoods, (draws, observations) a few draws at a time, four figures for each observation.

    They are its log-probability given the others, its Pareto k, its log-probability given all, and its share of
    effective draws. Only the tail of its ratios is smoothed, so the others are summed as they come.
    """
    kept = tail_length(len(log_weights)) + 1
    tails, tail_weights = np.full((2, count, kept), -np.inf)
    sums = np.full((3, count), -np.inf)  # of the weighted likelihoods, the squared ratios and the ratios below the tail
    with np.errstate(all="ignore"):
        for rows, block in _at_least(blocks, kept):
            step = max(1, WORKING_VALUES // len(block))
            for some in (slice(first, first + step) for first in range(0, count, step)):
                logs = np.ascontiguousarray(block[:, some].T)
                ratios, weights = log_weights[rows] - logs, np.broadcast_to(log_weights[rows], logs.shape)
                more = [log_sums(weights + logs, 1), log_sums(2 * ratios, 1)]
                ratios, weights = np.hstack([tails[some], ratios]), np.hstack([tail_weights[some], weights])
                rest, top = np.split(np.argpartition(ratios, -kept, axis=1), [-kept], axis=1)
                tails[some], tail_weights[some] = (np.take_along_axis(each, top, axis=1) for each in (ratios, weights))
                sums[:, some] = np.logaddexp(sums[:, some], [*more, log_sums(np.take_along_axis(ratios, rest, 1), 1)])
        order = np.argsort(tails, axis=1)
        tails, tail_weights = (np.take_along_axis(each, order, axis=1) for each in (tails, tail_weights))
        fitted, squares, below = sums
        evenness = np.exp(2 * np.logaddexp(below, log_sums(tails, 1)) - squares) / len(log_weights)
        smoothed, k = tails.copy(), np.empty(len(tails))
        for column, tail in enumerate(tails):
            k[column], smoothed[column, 1:] = smoothed_tail(tail)
        # A ratio times its likelihood is the draw's weight, until it is smoothed.
        weight_below = np.log(np.maximum(1 - np.exp(tail_weights).sum(axis=1), 0))
        numerator = np.logaddexp(weight_below, log_sums(smoothed - tails + tail_weights, 1))
        elpd = numerator - np.logaddexp(below, log_sums(smoothed, 1))
    return np.where(np.isnan(elpd), -np.inf, elpd), k, fitted, evenness


def _at_least(blocks: Iterable[tuple[slice, Floats]], length: int) -> Iterator[tuple[slice, Floats]]:
    """Short blocks are joined, so that the tails are not searched once for each draw."""
    start, stop, waiting = 0, 0, list[Floats]()
    for rows, block in blocks:
        stop, waiting = rows.stop, [*waiting, block]
        if stop - start >= length:
            yield slice(start, stop), np.concatenate(waiting)
            start, waiting = stop, []
    if waiting:
        yield slice(start, stop), np.concatenate(waiting)


def stacking(elpds: Floats) -> Floats:
    """(models, observations) -> the weights of the mixture that predicts best (Yao, Vehtari and others 2018)."""
    count, elpds = len(elpds), elpds[:, np.isfinite(elpds).any(axis=0)]
    shares = special.softmax(elpds, axis=0)

    def loss(weights: Floats) -> tuple[float, Floats]:
        mixed = np.maximum(weights @ shares, 1e-12)
        return float(-np.log(mixed).mean()), -(shares / mixed).mean(axis=1)

    even, whole = np.full(count, 1 / count), optimize.LinearConstraint(np.ones(count), 1, 1)
    if not shares.size:
        return even
    found = optimize.minimize(loss, even, jac=True, bounds=[(0, 1)] * count, constraints=whole, tol=1e-14).x
    weights = np.where(found > 1e-9, found, 0)
    return np.asarray(weights / weights.sum())
