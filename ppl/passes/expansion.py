"""Draws of vectors, of matrices and of values with point masses become plain scalar ones.

Such a draw is one equation, whose last loops run over one value of its law. It takes one of two forms: built from
hidden parts, which are its sampler and its unconstrained coordinates; or as flat elements under one `Factor`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from ppl.ir.expressions import INFINITY, ZERO, Expr, Fault, Read, Require, as_expr, equal
from ppl.ir.model import Equations, Terms
from ppl.ir.names import ROOT, owner, part_name
from ppl.ir.rewriting import substitute
from ppl.ir.statements import Action, Check, Draw, Equation, Factor, For, Scope, When
from ppl.library.distribution import Joint
from ppl.library.functions import total
from ppl.library.laws import distribution, element_name, tabulated, with_valid_arguments, within_demands
from ppl.library.parts import Parts
from ppl.library.real import Flat, FlatCount
from ppl.passes.bounds import with_bounds

# Which draws are built from parts: all of them, those of which no element is observed, or none.
Form = Literal["generative", "posterior", "natural"]


def expanded(model: Equations, form: Form) -> Equations:
    model = with_bounds(model) if form == "posterior" else model
    given = dict(model.given)
    equations: list[Equation] = []
    for equation in model.equations:
        action = equation.action
        if isinstance(action, Factor | Check) and not model.terms.data:
            continue
        if isinstance(action, Factor) and action.prior_of in model.terms.no_prior:
            continue
        if not isinstance(action, Draw) or not ((law := distribution(action.value)).rank or law.has_atoms):
            equations.append(equation)
            continue
        name = action.target.array
        gaps = np.isnan(model.given.get(name, np.nan))
        is_mixed = form == "posterior" and gaps.any() and not gaps.all()
        if is_mixed:
            given[part_name(name, "given")] = model.given[name]
        draw = _Draw(equation, part_name(name, "given") if is_mixed else None, model.terms, is_data=not gaps.all())
        if law.is_sequential or form == "generative" or (form == "posterior" and gaps.all()):
            equations += draw.built()
        else:
            equations += draw.by_gaps() if is_mixed else draw.weighed(has_unknowns=bool(gaps.any()))
    hidden = dict.fromkeys(each.defines for each in equations if each.defines and each.defines not in model.variables)
    parts = {name: replace(model.variables[owner(name)], name=name, kind="real", role="hidden") for name in hidden}
    return replace(model, variables={**model.variables, **parts}, equations=tuple(equations), given=given)


class _Draw:
    def __init__(self, equation: Equation, given: str | None, terms: Terms, is_data: bool) -> None:
        self._given = given  # the data, if they have gaps
        assert isinstance(equation.action, Draw)
        self._equation, self._target, self._law = equation, equation.action.target, equation.action.value
        self._distribution, self.name = distribution(self._law), self._target.array
        depth = len(equation.scopes) - self._distribution.rank
        self._outer = equation.scopes[:depth]
        self._loops = [loop for loop in equation.scopes[depth:] if isinstance(loop, For)]
        self._shape = [loop.stop for loop in self._loops]
        self._has_prior, self._has_jacobian = self.name not in terms.no_prior, self.name not in terms.no_jacobian
        self._is_weighed = terms.data if is_data else self._has_prior

    def built(self, *guards: Scope) -> Iterator[Equation]:
        parts = self._parts(guards, self._element)
        self._distribution.construct(parts)
        if not self._distribution.is_sequential:
            yield self._under(guards, Check(with_valid_arguments(self._law, ZERO)))
        yield from parts.equations
        # The terms of the parts come to the prior and the Jacobian together, so one alone needs the density itself.
        if self._has_prior != self._has_jacobian and not self._distribution.is_sequential:
            density = self._density_of_built(parts)
            yield self._under(guards, Factor(density if self._has_prior else -density))

    def _density_of_built(self, parts: Parts) -> Expr:
        """A matrix leaves its Cholesky factor in the part `root`."""
        if not isinstance(law := self._distribution, Joint):
            return law.log_density(self._target)
        root = [tabulated(parts.hidden(ROOT), self._shape)] if law.rank == 2 else []
        return law.joint_density(tabulated(self._element, self._shape), *root)

    def weighed(self, *guards: Scope, has_unknowns: bool) -> Iterator[Equation]:
        joint = self._distribution
        if not isinstance(joint, Joint):
            yield self._under(guards, self._equation.action)
            return
        # Reading the data alone leaves the missing values free to be predictions.
        element = self._element if has_unknowns or not self._given else self._datum
        parts, x = self._parts(guards, element), tabulated(element, self._shape)
        if has_unknowns:
            parts.define(parts.own, lambda *_: Flat(-INFINITY, INFINITY) if joint.kind == "real" else FlatCount())
        root = [tabulated(parts.cholesky(self._indefinite()), self._shape)] if joint.rank == 2 else []
        density = joint.joint_density(x, *root) if self._is_weighed else ZERO
        term = within_demands(self._law, x, density, self._row, self._named, self._equation.place)
        yield from parts.equations
        yield self._under(guards, Factor(with_valid_arguments(self._law, term)))

    def by_gaps(self) -> Iterator[Equation]:
        """A value that is wholly missing is built, and the others are weighed."""

        def count(gap: bool, *at: Expr) -> Expr:
            if len(at) < len(self._shape):
                return total(self._shape[len(at)], partial(count, gap, *at))
            is_given = equal(self._datum(*at), self._datum(*at))
            return ~is_given if gap else is_given

        is_empty, may_have_gaps = equal(count(False), 0), self._distribution.may_have_gaps
        if not may_have_gaps:
            hint = "give all of it, or leave all of it empty"
            fault = Fault("missing-value", self._partly_missing, self._equation.place, hint, fatal=True)
            yield self._under((), Check(Require(fault, is_empty | equal(count(True), 0), ZERO, self._row)))
        yield from self.built(When(is_empty))
        yield from self.weighed(When(~is_empty), has_unknowns=may_have_gaps)

    def _indefinite(self) -> Callable[[Expr, Expr], Expr]:
        def describe(*row: float) -> str:
            return f"`{self._named(row)}` must be positive definite, as a value of `{self._distribution.name}`"

        fault = Fault("outside-support", describe, self._equation.place)
        return lambda condition, value: Require(fault, condition, value, self._row)

    def _partly_missing(self, *row: float) -> str:
        return (
            f"`{self._named(row)}` is partly missing, and a `{self._distribution.name}` cannot fill in part of a value"
        )

    def _named(self, row: Sequence[float]) -> str:
        return element_name(self.name, row)

    @property
    def _row(self) -> tuple[Expr, ...]:
        inner = {loop.symbol for loop in self._loops}
        return tuple(position for position in self._target.index if position.symbols.isdisjoint(inner))

    def _element(self, *at: Expr) -> Read:
        positions = {loop.symbol: position for loop, position in zip(self._loops, at, strict=True)}
        return Read(self.name, tuple(substitute(each, positions) for each in self._target.index))

    def _datum(self, *at: Expr) -> Expr:
        return Read(self._given, self._element(*at).index) if self._given else as_expr(np.nan)

    def _parts(self, guards: tuple[Scope, ...], own: Callable[..., Any]) -> Parts:
        scopes = (*self._outer, *guards)
        return Parts(own, self._datum, self._shape, self._equation.place, scopes, one_to_one=not self._has_jacobian)

    def _under(self, guards: tuple[Scope, ...], action: Action) -> Equation:
        return Equation((*self._outer, *guards), action, self._equation.place)
