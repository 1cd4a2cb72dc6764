"""Figures and names, as a verdict or a table gives them."""

import math

MOST_NAMED = 5


def figure(value: float, form: str = ".1f") -> str:
    return "-" if math.isnan(value) else format(value, f"+z{form[1:]}" if form[0] == "+" else f"z{form}")


def some_of(names: list[str]) -> str:
    """The first few, quoted, and how many more there are."""
    more = f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)
    return ", ".join(f"`{name}`" for name in names[:MOST_NAMED]) + more
