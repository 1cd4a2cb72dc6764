"""Every distribution of the language. Importing a module of them enters its classes in `FAMILIES`."""

from ppl.library import categorical, composite, discrete, mixture, multivariate, ordered, positive, real, simplex
from ppl.library.distribution import FAMILIES

__all__ = [
    "FAMILIES",
    "categorical",
    "composite",
    "discrete",
    "mixture",
    "multivariate",
    "ordered",
    "positive",
    "real",
    "simplex",
]
