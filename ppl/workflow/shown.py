"""Results that print as their table, in a terminal and in a notebook."""

import math

from ppl.api.fit import Fit
from ppl.errors import OptionError
from ppl.inference.methods import answer_of

FEWEST_DRAWS = 40
MOST_NAMED = 5


def figure(value: float, form: str = ".1f") -> str:
    return "-" if math.isnan(value) else format(value, f"+z{form[1:]}" if form[0] == "+" else f"z{form}")


def some_of(names: list[str]) -> str:
    """The first few, quoted, and how many more there are."""
    more = f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)
    return ", ".join(f"`{name}`" for name in names[:MOST_NAMED]) + more


def need_draws(fit: Fit, purpose: str, what: str = "this fit") -> None:
    """An ensemble's members are maxima, however many they are."""
    count = math.prod(fit.posterior.shape)
    if count == 1 or answer_of(fit.method) == "point":
        has, hint = "is a point estimate", "fit with `auto`, `laplace` or another method that gives draws"
    elif count < FEWEST_DRAWS:
        has, hint = f"has only {count} draws", "raise `draws`"
    else:
        return
    raise OptionError("too-few-draws", f"{purpose} needs draws from a posterior, and {what} {has}", hint=hint)
