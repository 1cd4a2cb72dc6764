"""Every distribution of the language. Importing a module of them enters its classes in `FAMILIES`."""

from ppl.library import categorical, discrete, positive, real
from ppl.library.distribution import FAMILIES

__all__ = ["FAMILIES", "categorical", "discrete", "positive", "real"]
