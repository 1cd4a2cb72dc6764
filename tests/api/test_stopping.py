"""Ctrl-C stops every method soon, and keeps the work so far."""

import signal
import time

import numpy as np
import pytest

import ppl
from ppl.inference.evidence import moves, pool, smc
from ppl.inference.methods import METHODS
from ppl.inference.particle.walkers import SLICE
from ppl.inference.point.surface import Surface
from ppl.ir.cost import cost
from ppl.native.target import NativeFunction

RATE = "data y: int = 3\nrate ~ Gamma(2, 1)\n"
COUNTS = RATE + "y ~ Poisson(rate)"
SIMULATED = RATE + "simulator s(rate) { n ~ Poisson(rate); return n }\ny ~ s(rate)"
CHAIN = """data y: real[T] = [0.5, 1, 0.2]
s ~ HalfNormal(1)
x[0] ~ StudentT(4, 0, 1)
for t in range(1, T) { x[t] ~ StudentT(4, x[t - 1], s) }
y ~ Normal(x, 1)"""
WAVE = "data y: real[T] = [sin(i) for i in range(4000)]\n"
ROWS = WAVE + "mu ~ Normal(0, 1)\ny ~ StudentT(4, mu, 1)"
RING = "dim N = 9\nb[N] ~ Bernoulli(0.3)\nfor i in N { factor b[i] == b[(i + 1) % N] }"
WALK = WAVE + "x[0] ~ Normal(0, 1)\nfor t in range(1, T) { x[t] ~ Normal(x[t - 1], 1) }\ny ~ Normal(x, 1)"
ENDLESS = {"draws": 2_000_000, "chains": 2, "warmup": 20}
JOBS = [
    ("nuts", COUNTS, ENDLESS, "sampling"),
    ("mh", COUNTS, ENDLESS, "sampling"),
    ("gibbs", COUNTS, ENDLESS, "sampling"),
    ("particle", CHAIN, {"draws": 200_000, "warmup": 20, "particles": 8}, "sampling"),
    ("bp", RING, {}, ""),
    ("vi", CHAIN, {"draws": 10**6}, "optimising"),
    ("vi", ROWS, {"batch": 10, "draws": 10**6}, "optimising"),
    *((method, ROWS, {"starts": 10**5}, "climbing") for method in ("map", "mle", "em", "laplace")),
    ("smc", CHAIN, {"draws": 100_000}, "tempering"),
    ("importance", COUNTS, {"draws": 10**7}, ""),
    ("rejection", COUNTS, {"draws": 10**7}, ""),
    ("abc", SIMULATED, {"draws": 100_000, "tolerance": 0}, "simulating"),
    ("abc-rejection", SIMULATED, {"draws": 100_000, "simulations": 10**9}, "simulating"),
    ("synthetic", SIMULATED, {"draws": 10**6}, "simulating"),
]
# A chain that is stopped before it has any draws has nothing to keep.
LEAST_DONE = {"particle": 2 * SLICE, "synthetic": 400_000}
MOST_WORK = 2e8  # operations after the stop, of which a second has about 1e9
MOST_REPORTS = 3  # the samplers call the model by its address, so their work shows only in these


class Presser:
    """Presses Ctrl-C once a stage is under way, and counts what is done after."""

    def __init__(self, stage, least, monkeypatch):
        self.stage, self.least, self.has_pressed, self.work, self.reports = stage, least, False, 0, 0
        call = NativeFunction.__call__

        def counted(function, inputs, *rest, **named):
            self.work += self.has_pressed * len(inputs) * (20 + cost(function.source.body))
            assert self.work < MOST_WORK
            return call(function, inputs, *rest, **named)

        monkeypatch.setattr(NativeFunction, "__call__", counted)

    def __call__(self, stage, done, total):
        self.reports += self.has_pressed
        assert self.reports <= MOST_REPORTS
        if done > self.least and self.stage in stage and not self.has_pressed:
            self.has_pressed, self.pressed_at = True, time.process_time()
            signal.raise_signal(signal.SIGINT)


def stopped(text, method, presser, **options):
    with pytest.raises(ppl.Interrupted) as caught:
        ppl.parse(text).given().fit(method, seed=1, cores=1, progress=presser, **options)
    assert time.process_time() - presser.pressed_at < 1.5  # of the processor, so for work in Python too
    return caught.value.fit


def test_no_method_is_left_out():
    assert {"exact", *(job[0] for job in JOBS)} == METHODS.keys()


@pytest.mark.parametrize(("method", "text", "options", "stage"), JOBS, ids=[job[0] for job in JOBS])
def test_the_work_so_far_is_kept(method, text, options, stage, monkeypatch):
    fit = stopped(text, method, Presser(stage, LEAST_DONE.get(method, 0), monkeypatch), **options)
    assert fit.posterior.interrupted
    assert fit.problems
    assert np.isfinite(fit.mean(fit.keys()[0])).all()


def test_an_exact_solution_has_no_part_to_keep(monkeypatch):
    assert stopped(WALK, "exact", Presser("", 0, monkeypatch)) is None


def test_a_vast_population_is_never_worked_on_whole(monkeypatch):
    """Moved and judged in blocks, it still gives the conjugate posterior. Stopped, it keeps one block."""
    for module in moves, pool, smc:
        monkeypatch.setattr(module, "BLOCK_VALUES", 1000)
    sweep, sizes = moves.Mover._sweep, []
    monkeypatch.setattr(moves.Mover, "_sweep", lambda *each: sizes.append(each[1].points.size) or sweep(*each))
    fit = ppl.parse(COUNTS).given().fit("smc", seed=1, draws=4000)
    assert (set(sizes), fit.problems) == ({1000}, [])
    assert fit.mean("rate") == pytest.approx(5 / 2, abs=4 * (5 / 4 / fit.diagnostics["ess"]) ** 0.5)
    for method, stage in ("smc", "tempering"), ("importance", ""):
        assert 1000 <= stopped(COUNTS, method, Presser(stage, 0, monkeypatch), draws=4000)["rate"].size < 1100


def test_the_first_climb_is_kept_too(monkeypatch):
    at, points = Surface.at, []

    def press_at_the_third(surface, point):
        if len(points) == 2:
            signal.raise_signal(signal.SIGINT)
        points.append(point)
        return at(surface, point)

    monkeypatch.setattr(Surface, "at", press_at_the_third)
    with pytest.raises(ppl.Interrupted) as caught:
        ppl.parse(ROWS).given().fit("mle", seed=1, cores=1)
    assert caught.value.fit.mean("mu") in [point[0] for point in points[:2]]
