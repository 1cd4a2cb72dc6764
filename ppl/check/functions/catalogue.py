"""The table of the language's functions, which each of these modules adds to."""

from ppl.check.functions import arrangements, elementwise, matrices, ordering, reductions  # noqa: F401
from ppl.check.functions.sites import BUILTINS

__all__ = ["BUILTINS", "TAKES_LABELS"]

TAKES_LABELS = {("len", "x"), ("sum", "by"), ("mean", "by")}
