"""Fits of stand-in models, whose draws and derived values a test chooses."""

from types import SimpleNamespace

import numpy as np

from ppl.api.fit import Fit
from ppl.data.dataset import Dataset, Dimension
from ppl.results.posterior import Posterior
from ppl.results.quantities import Quantity

SOURCES = {"model.pml": 'import "lib/β.pml"\r\n# \x00 <b>\n', "lib/β.pml": "fn f(x) { return x }"}


class StandIn:
    """`variables` maps a name to (role, kind, axes). An axis is a dimension's name or a size."""

    def __init__(self, variables, dimensions=None, given=None, formulas=None):
        dimensions = {
            name: Dimension(name, each) if isinstance(each, int) else Dimension(name, len(each), tuple(each), True)
            for name, each in (dimensions or {}).items()
        }
        self.variables = {
            name: Quantity(
                name,
                kind,
                tuple(dimensions[axis].size if isinstance(axis, str) else axis for axis in axes),
                tuple(axis if isinstance(axis, str) else None for axis in axes),
                role,
            )
            for name, (role, kind, axes) in variables.items()
        }
        self.given_values = {name: np.array(values, float) for name, values in (given or {}).items()}
        self.dataset = Dataset(self.given_values, dimensions)
        self.program = SimpleNamespace(sources=SOURCES)
        self.formulas, self.derived, self.constants = formulas or {}, [], set()

    def derive(self, name, draws, *, seed, numbers):
        values = self.formulas[name]({**draws, "number": numbers}) if name in self.formulas else draws[name]
        self.derived.append((name, values.size))
        return values


def fit_of(model, draws, seed=1, options=None, **posterior):
    draws = {name: np.array(values, float) for name, values in draws.items()}
    posterior = Posterior(draws, **{"diagnostics": {}, **posterior})
    return Fit.of(model, posterior, method="nuts", reason="it is smooth", seed=seed, options=options or {})


def scalar_fit(values, kind="real", **settings):
    return fit_of(StandIn({"x": ("unknown", kind, ())}), {"x": values}, **settings)


def school_fit(labels=("Choate", "Deerfield", "Exeter"), weighted=False, **settings):
    """One of everything: labels, an int, a bool, a derived value, an empty cell and a hidden unknown."""
    random = np.random.default_rng(0)
    shape = (1, 400) if weighted else (4, 100)
    model = StandIn(
        {
            "sigma": ("input", "int", ("School",)),
            "mu": ("unknown", "real", ()),
            "theta": ("unknown", "real", ("School",)),
            "count": ("unknown", "int", ()),
            "positive": ("derived", "bool", ("School",)),
            "y": ("observed", "real", ("School",)),
            "y.S": ("simulated", "int", (2,)),
        },
        {"School": labels},
        {"sigma": [1, 2, 3], "y": [0.5, np.nan, 2.5]},
        {"positive": lambda draws: (draws["theta"] > 0) * 1.0},
    )
    draws = {
        "mu": random.normal(4, 3, shape),
        "theta": random.normal(size=(*shape, 3)),
        "count": random.poisson(3, shape),
        "y": np.where([False, True, False], random.normal(size=(*shape, 3)), [0.5, 0, 2.5]),
        "y.S": random.poisson(9, (*shape, 2)),
        "local#1": random.normal(size=shape),
    }
    return fit_of(
        model,
        draws,
        weights=random.dirichlet(np.ones(400)) if weighted else None,
        is_markov_chain=not weighted,
        statistics={"diverging": random.random(shape) < 0.1, "lp": random.normal(size=shape)},
        **settings,
    )
