"""The two tails of a distribution, as logs that stay accurate however small either is."""

import math
from typing import NamedTuple

from ppl.ir.expressions import Expr, select
from ppl.library.functions import exp, log1m_exp, softplus
from ppl.library.special import log_ndtr


class Tails(NamedTuple):
    below: Expr  # log P(X <= x)
    above: Expr  # log P(X > x)

    def mirrored(self) -> "Tails":
        return Tails(self.above, self.below)


def from_one(log_tail: Expr, is_below: Expr) -> Tails:
    """Both tails from one of them, which should not be close to 1."""
    other = log1m_exp(log_tail)
    return Tails(select(is_below, log_tail, other), select(is_below, other, log_tail))


def from_smaller(below: Expr, above: Expr) -> Tails:
    """From formulas that are each accurate only while their tail is small."""
    is_below = below < -math.log(2)
    return from_one(select(is_below, below, above), is_below)


def normal_tails(z: Expr) -> Tails:
    return Tails(log_ndtr(z), log_ndtr(-z))


def logistic_tails(z: Expr) -> Tails:
    return Tails(-softplus(-z), -softplus(z))


def hazard_tails(log_hazard: Expr) -> Tails:
    """From the log of the cumulative hazard."""
    hazard = exp(log_hazard)
    return Tails(select(log_hazard < -40, log_hazard, log1m_exp(-hazard)), -hazard)
