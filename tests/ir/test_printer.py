"""Routines as a maintainer reads them."""

from textwrap import dedent

import ppl
from ppl.ir.printer import show_routine
from ppl.passes.plan import sampling_everything


def plan():
    model = ppl.parse("data y: int[N] = [1, 4]\nrate ~ Exponential(2)\ny ~ Poisson(rate)").given()
    return sampling_everything(model._equations)


def test_a_density():
    expected = """
        routine (rate@free) -> (:log_density)
          :log_density += 0.693147180559945 - 2 * exp(rate@free) + rate@free
          invariant@0 = 0 <= exp(rate@free) and exp(rate@free) < inf
          invariant@1 = exp(rate@free)
          for n in 0:2
            :log_density += require(invariant@0; y[n] * rate@free - invariant@1 - table@2[n])
    """
    assert show_routine(plan().log_density()) == dedent(expected).strip()


def test_a_sampler():
    expected = """
        routine () -> (rate@free)
          with checked = 0
            with exponential ~ exponential()
              rate = exponential / 2
          rate@free = log(rate)
    """
    assert show_routine(plan().starts()) == dedent(expected).strip()
