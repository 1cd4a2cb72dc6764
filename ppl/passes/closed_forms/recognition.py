"""Splits a model into a linear Gaussian part and conjugate pairs, by its form alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse

from ppl.errors import Unsuitable
from ppl.ir.expressions import Table, equal
from ppl.ir.model import Equations
from ppl.ir.names import called
from ppl.ir.rewriting import item, table
from ppl.ir.statements import Draw, Equation, Factor, Routine
from ppl.library.distribution import Joint
from ppl.library.laws import distribution
from ppl.library.simplex import Dirichlet, Multinomial
from ppl.passes import density
from ppl.passes.affine import along
from ppl.passes.afterwards import predictions
from ppl.passes.closed_forms.conjugacy import Conjugate, conjugate, prior_family
from ppl.passes.closed_forms.gaussian import LinearModel, is_gaussian, is_part_of_a_vector, linear_model
from ppl.passes.draft import Draft, unexpanded
from ppl.passes.finishing.pipeline import finish
from ppl.passes.finishing.prune import prune
from ppl.passes.layout import Layout
from ppl.passes.masks import Conditioned, condition, draws, guarded


@dataclass(frozen=True)
class ClosedForm:
    draft: Draft  # with no unknown on which nothing observed depends
    random: set[str]  # the unknowns, and the arrays that depend on them
    linear: LinearModel
    pairs: tuple[Conjugate, ...]
    rest: tuple[Equation, ...]  # the log-joint outside the linear part


def as_written(model: Equations) -> Conditioned:
    """The model given its data, with each draw of a vector still one equation."""
    observed = {name: each.place for name, each in model.variables.items() if each.role == "observed"}
    return condition(unexpanded(model), {name: model.given[name] for name in observed}, observed)


def closed_form(model: Equations) -> ClosedForm:
    """Of a model that has a density and some unknowns. Raises `Unsuitable`."""
    given = as_written(model)
    draft = _without_predictions(given)
    normal, paired = dict[str, None](), dict[str, None]()
    for equation, draw in draws(draft):
        if not is_gaussian(draw.value) and not prior_family(draw.value):
            reason = f"{called(draw.target.array)} is not normal, and has no conjugate prior"
            raise Unsuitable(reason, equation.place)
        (normal if is_gaussian(draw.value) else paired)[draw.target.array] = None

    random, linear = draft.dependents([*normal, *paired]), draft.dependents(normal)
    whole = draft.with_equations([*draft.equations, *filterfalse(is_part_of_a_vector, given.observations)])
    own, rest = list[Equation](), list[Equation]()
    for each in whole.equations:
        if not linear.isdisjoint({*each.reads, each.defines}):
            own.append(each)
        elif each.defines in random or each.defines is None or isinstance(each.action, Draw):
            rest.append(each)
    for equation, draw in draws(draft.with_equations(rest)):
        if draw.value.family.rank and draw.value.family not in (Dirichlet, Multinomial):
            raise Unsuitable(f"{called(draw.target.array)} has no conjugate prior", equation.place)
    gaussian = linear_model(own, random)
    pairs = tuple(conjugate(name, whole) for name in paired)
    for pair in pairs:
        for each in pair.equations:
            if others := sorted(each.reads & random):
                reason = f"{called(pair.name)} would be conjugate only if {called(others[0])} were known"
                raise Unsuitable(reason, each.place)
    return ClosedForm(draft, random, gaussian, pairs, tuple(rest))


def _without_predictions(given: Conditioned) -> Draft:
    """Nor any derived value that no draw reads. If every unknown is a prediction, they all stay."""
    unknowns = {draw.target.array for _, draw in draws(given.draft)}
    kept = {draw.target.array for each, draw in draws(given.draft) if is_part_of_a_vector(each)}
    kept |= {draw.target.array for _, draw in draws(given.draft) if not distribution(draw.value).normalised}
    needed = (unknowns - predictions(given, kept)) or unknowns
    needed = needed.union(*(each.reads for each in given.observations))
    return given.draft.with_equations(prune(replace(given.draft, outputs=tuple(needed))).equations)


def log_joint(draft: Draft, unknowns: tuple[str, ...]) -> Routine:
    """These unknowns -> the log-density of the draft's draws, with a fault for any term that is not finite."""
    observations = tuple(each for each, draw in draws(draft) if not draw.value.family.rank)
    others = [each for each in draft.equations if not isinstance(each.action, Draw)]
    conditioned = Conditioned(draft.with_equations([*others, *_vector_terms(draft)]), observations)
    terms = density.density(conditioned, Layout({}), unconstrained=False, naming_zeros=True)
    return finish(replace(terms, inputs=unknowns), terms.outputs)


def _vector_terms(draft: Draft) -> Iterator[Equation]:
    for equation, draw in draws(draft):
        if isinstance(joint := distribution(draw.value), Joint):
            loop = along(equation)
            term = joint.joint_density(table(loop.stop, partial(item, Table(loop.symbol, loop.stop, draw.target))))
            yield guarded(replace(equation, action=Factor(term)), equal(loop.symbol, 0))
