"""Results that print as their table, in a terminal and in a notebook."""

import math

from ppl.errors import Error, OptionError
from ppl.results.posterior import Posterior
from ppl.results.table import Table

FEWEST_DRAWS = 40
MOST_NAMED = 5


class Shown:
    def table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.table().text()

    def _repr_html_(self) -> str:
        return self.table().html()


def figure(value: float, form: str = ".1f") -> str:
    return "-" if math.isnan(value) else format(value, f"+z{form[1:]}" if form[0] == "+" else f"z{form}")


def some_of(names: list[str]) -> str:
    """The first few, quoted, and how many more there are."""
    more = f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)
    return ", ".join(f"`{name}`" for name in names[:MOST_NAMED]) + more


def too_few_draws(posterior: Posterior, purpose: str, what: str = "this fit") -> Error | None:
    count = math.prod(posterior.shape)
    if count >= FEWEST_DRAWS:
        return None
    has = "is a point estimate" if count == 1 else f"has only {count} draws"
    hint = "fit with `auto`, `laplace` or another method that gives draws" if count == 1 else "raise `draws`"
    return OptionError("too-few-draws", f"{purpose} needs draws from a posterior, and {what} {has}", hint=hint)
