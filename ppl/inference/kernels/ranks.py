"""R-hat and the bulk and tail ESS of sorted columns, as `ppl.results.convergence` defines them."""

import math

from ppl.inference.kernels.intrinsics import Pointer, floats_at, integers_at, load, native, splat, store, total
from ppl.inference.kernels.layout import LANES, MOST_LAGS, RANKING_GAP


@native
def _score(ordered: Pointer, slots: Pointer, count: int, table: Pointer, series: Pointer) -> None:
    """Put the normal score of each value in its slot of the series. Tied values share their mean rank."""
    first = 0
    while first < count:
        last = first
        while last + 1 < count and ordered[last + 1] == ordered[first]:
            last += 1
        for i in range(first, last + 1):
            series[slots[i]] = table[first + last]
        first = last + 1


@native
def _fold(ordered: Pointer, slots: Pointer, count: int, distances: Pointer, folded_slots: Pointer) -> None:
    """Distances from the median come in order by merging the two sides, from their far ends."""
    median = (ordered[count // 2 - 1] + ordered[count // 2]) / 2
    low, high = 0, count - 1
    for i in range(count):
        below, above = median - ordered[low], ordered[high] - median
        take_low = int(below > above)
        distances[count - 1 - i] = max(below, above)
        folded_slots[count - 1 - i] = slots[high + take_low * (low - high)]
        low, high = low + take_low, high + take_low - 1


@native
def _centre(series: Pointer, halves: int, length: int) -> float:
    """Subtract the mean of each half chain, and return the variance of those means."""
    whole, sums, squares = length // LANES * LANES, 0.0, 0.0
    for half in range(halves):
        row, lanes = series + half * (length + RANKING_GAP), splat(0.0)
        for i in range(0, whole, LANES):
            lanes = lanes + load(row + i)
        mean = total(lanes)
        for i in range(whole, length):
            mean += row[i]
        mean /= length
        for i in range(0, whole, LANES):
            store(row + i, load(row + i) + splat(-mean))
        for i in range(whole, length):
            row[i] -= mean
        sums, squares = sums + mean, squares + mean * mean
    return max(0.0, squares - sums * sums / halves) / (halves - 1)


@native
def _covariances(series: Pointer, halves: int, length: int, lag: int) -> tuple[float, float]:
    """At this lag and the next. The zeros between half chains keep them apart."""
    a = b = c = d = splat(0.0)
    for half in range(halves):
        row = series + half * (length + RANKING_GAP)
        for i in range(0, length - lag, 2 * LANES):
            now, later = row + i, row + (i + lag)
            a, b = a + load(now) * load(later), b + load(now + LANES) * load(later + LANES)
            c, d = c + load(now) * load(later + 1), d + load(now + LANES) * load(later + (LANES + 1))
    return total(a + b) / (halves * length), total(c + d) / (halves * length)


@native
def _rhat(series: Pointer, halves: int, length: int, between: float) -> float:
    within = _covariances(series, halves, length, 0)[0] * length / (length - 1)
    return math.sqrt(between / within + (length - 1) / length)


@native
def _ess(series: Pointer, halves: int, length: int, between: float) -> float:
    """By Geyer's initial monotone sequence. NaN if the series is constant, or its memory is too long to sum here."""
    variance, next_covariance = _covariances(series, halves, length, 0)
    within, pooled = variance * length / (length - 1), variance + between
    even, odd = 1.0, 1 - (within - next_covariance) / pooled
    time, ceiling, lag = -1.0, math.inf, 0
    while even + odd > 0 and lag + 4 < length:
        ceiling = min(ceiling, even + odd)
        time, lag = time + 2 * ceiling, lag + 2
        if lag > MOST_LAGS:
            return math.nan
        even, odd = _covariances(series, halves, length, lag)
        even, odd = 1 - (within - even) / pooled, 1 - (within - odd) / pooled
    if not pooled > 0:
        return math.nan
    return halves * length / max(time + max(even, 0.0), math.log(10.0) / math.log(halves * length))


@native
def _tail_ess(ordered: Pointer, slots: Pointer, share: float, series: Pointer, halves: int, length: int) -> float:
    count = halves * length
    edge = int(share * (count - 1)) + 1
    while edge < count and ordered[edge] == ordered[edge - 1]:
        edge += 1
    for i in range(halves * (length + RANKING_GAP)):
        series[i] = 0.0
    # An indicator and its opposite have the same ESS, so mark the side with fewer draws.
    first, last = (0, edge) if share < 0.5 else (edge, count)
    for i in range(first, last):
        series[slots[i]] = 1.0
    return _ess(series, halves, length, _centre(series, halves, length))


@native
def run(address: int) -> None:
    arguments = integers_at(address)
    columns, halves, length = arguments[0], arguments[1], arguments[2]
    count, table, slot_of = halves * length, floats_at(arguments[5]), integers_at(arguments[6])
    ordered, slots = floats_at(arguments[8]), integers_at(arguments[8]) + count
    distances, folded_slots, series = ordered + 2 * count, slots + 2 * count, ordered + 4 * count
    for column in range(columns):
        values, order = floats_at(arguments[3]) + column * count, integers_at(arguments[4]) + column * count
        for i in range(count):
            ordered[i], slots[i] = values[order[i]], slot_of[order[i]]
        if not 0 < ordered[count - 1] - ordered[0] < math.inf:
            continue
        figures = floats_at(arguments[7]) + 5 * column
        _score(ordered, slots, count, table, series)
        between = _centre(series, halves, length)
        figures[0], figures[1] = _rhat(series, halves, length, between), _ess(series, halves, length, between)
        _fold(ordered, slots, count, distances, folded_slots)
        _score(distances, folded_slots, count, table, series)
        figures[2] = _rhat(series, halves, length, _centre(series, halves, length))
        figures[3] = _tail_ess(ordered, slots, 0.05, series, halves, length)
        is_flat_on_top = ordered[int(0.95 * (count - 1))] == ordered[count - 1]  # as the draws of most bools are
        figures[4] = figures[3] if is_flat_on_top else _tail_ess(ordered, slots, 0.95, series, halves, length)
