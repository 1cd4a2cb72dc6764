"""A routine in the making."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ppl.evaluate.known import Known
from ppl.ir.dependence import dependents
from ppl.ir.expressions import ZERO, Read, as_expr, fresh
from ppl.ir.model import Equations, Terms
from ppl.ir.names import fresh_name
from ppl.ir.statements import Equation, For
from ppl.passes.expansion import Form, expanded


@dataclass(frozen=True)
class Draft:
    """Passes replace the equations, and add to the arrays as they go."""

    equations: tuple[Equation, ...]
    shapes: dict[str, tuple[int, ...]]
    known: Known
    mutable: set[str]
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    terms: Terms = field(default_factory=Terms)

    def with_equations(self, equations: Iterable[Equation]) -> "Draft":
        return replace(self, equations=tuple(equations))

    def copy(self) -> "Draft":
        """Whose arrays can be added to apart from these."""
        return replace(self, shapes=dict(self.shapes), known=Known(self.known.constants), mutable=set(self.mutable))

    def giving(self, outputs: Iterable[str]) -> "Draft":
        """These arrays alone, with no conditions and no factors."""
        return replace(self.with_equations(each for each in self.equations if each.defines), outputs=tuple(outputs))

    def temporary(self, stem: str, shape: Sequence[int]) -> str:
        name = fresh_name(stem)
        self.shapes[name] = tuple(shape)
        return name

    def whole(self, array: str) -> tuple[tuple[For, ...], Read]:
        """Loops over every element of an array, and that element."""
        loops = tuple(For(fresh("i"), ZERO, as_expr(size)) for size in self.shapes[array])
        return loops, Read(array, tuple(loop.symbol for loop in loops))

    def dependents(self, arrays: Iterable[str]) -> set[str]:
        """These arrays, and all that depend on them."""
        return dependents(self.equations, arrays)


def draft_of(model: Equations, form: Form = "generative", at_hand: Collection[str] = ()) -> Draft:
    """Every draw in it is of one scalar. The arrays at hand take the form of data with no gaps."""
    stand_ins = dict.fromkeys(at_hand, np.zeros(()))
    draft = unexpanded(expanded(replace(model, given={**model.given, **stand_ins}), form))
    for name in stand_ins:
        draft.known.constants.pop(name, None)
    return draft


def unexpanded(model: Equations) -> Draft:
    """The equations as they were written. Observed data are not yet known in it."""
    variables = model.variables
    observed = {name for name, variable in variables.items() if variable.role == "observed"}
    return Draft(
        model.equations,
        {name: variable.shape for name, variable in variables.items() if variable.role != "input"},
        Known({name: values for name, values in model.given.items() if name not in observed}),
        {name for name, variable in variables.items() if variable.mutable},
        terms=model.terms,
    )
