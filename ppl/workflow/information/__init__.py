"""Entropy, mutual information and KL divergence of a fit's variables, in nats."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from scipy import special

from ppl.api.fit import Fit
from ppl.api.model import Model
from ppl.api.priors import prior_draws
from ppl.arrays import Floats
from ppl.errors import OptionError, Unsuitable
from ppl.ir.model import Equations
from ppl.passes.fitted.priors import are_whole, before_data, priors
from ppl.passes.summing.joint import Element, finite_part
from ppl.results.table import Printed, Table
from ppl.workflow.extracts import is_aligned, prior_densities
from ppl.workflow.information import finite
from ppl.workflow.information.densities import BLOCKS, Estimate
from ppl.workflow.information.selection import Names, Selection, select, whole_columns

MOST_BIAS, MOST_UNSEEN = 0.1, 0.1


class Information(Printed, float):
    """A number of nats, with its Monte Carlo error, which is 0 where it is exact."""

    title: str
    error: float
    problems: list[str]

    @staticmethod
    def of(title: str, nats: float, error: float, problems: Iterable[str]) -> "Information":
        made = Information(nats)
        made.title, made.error, made.problems = title, error, list(dict.fromkeys(problems))
        return made

    @property
    def bits(self) -> float:
        return self / math.log(2)

    def __format__(self, form: str) -> str:
        return format(float(self), form)

    def table(self) -> Table:
        figure = f"{self:z.3f} ± {self.error:.3f} nats" if self.error else f"{self:z.6g} nats, exact"
        return Table([f"{self.title}: {figure}"], [], [], [], self.problems)


def entropy(fit: Fit, names: Names) -> Information:
    """Of these variables together. A name is that of a whole array, or of one element, as in `theta[Choate]`."""
    chosen = select(fit, names)
    title = f"Entropy of {chosen}"
    with suppress(Unsuitable):
        return Information.of(title, _exact_entropy(chosen), 0, fit.problems)
    logs, problems = _own_log_density(chosen.free())
    return _averaged(title, -logs, [*problems, *fit.problems])


def mutual_information(fit: Fit, a: Names, b: Names) -> Information:
    """What learning `a` would tell about `b`, under the posterior."""
    first, second = select(fit, a), select(fit, b)
    both, title = select(fit, [*first.words, *second.words]), f"Mutual information of {first} and {second}"
    with suppress(Unsuitable):
        nats = -_exact_entropy(both) + _exact_entropy(first) + _exact_entropy(second)
        return Information.of(title, max(nats, 0), 0, fit.problems)
    first, second = first.free(), second.free()
    both = Selection(fit, both.words, list(dict.fromkeys([*first.positions, *second.positions])))
    shared = Selection(fit, [], [each for each in first.positions if each in second.positions])
    if shared.positions and not whole_columns(shared).all():
        return Information.of(title, math.inf, 0, fit.problems)
    logs, problems = zip(*map(_own_log_density, (both, first, second)), strict=True)
    return _averaged(title, logs[0] - logs[1] - logs[2], [*problems[0], *problems[1], *problems[2], *fit.problems], 0)


def kl_divergence(fit: Fit, other: Fit | Model | str | None = "prior", names: Names | None = None) -> Information:
    """Of a fit from another, or from a model's prior, or from its own. By default it is over the parameters."""
    if not isinstance(other, Fit | Model | None) and other != "prior":
        hint = 'write `kl_divergence(fit, "prior", names)`'
        raise OptionError("bad-option", f"a divergence is from a fit, a model or the prior, not {other!r}", hint=hint)
    own = select(fit, names)
    if isinstance(other, Fit):
        theirs = select(other, own.labels if names is None else own.words)
        if sorted(theirs.labels) != sorted(own.labels):
            raise OptionError("bad-option", f"{own} has other elements in the second fit", hint="name those they share")
        places = dict(zip(theirs.labels, theirs.positions, strict=True))
        return _from_fit(own, Selection(other, own.words, [places[label] for label in own.labels]))
    model = other if isinstance(other, Model) else fit.model
    for name, _ in own.positions:
        if name not in model.variables or model.variables[name].shape != fit.quantities[name].shape:
            raise OptionError("bad-option", f"the model has no `{name}` of the shape that the fit has")
    return _from_prior(own, model)


def _from_fit(own: Selection, theirs: Selection) -> Information:
    title, problems = f"KL divergence in {own} from the other fit", [*own.fit.problems, *theirs.fit.problems]
    with suppress(Unsuitable):
        return Information.of(title, _exact_divergence(own, theirs.model, theirs.elements), 0, problems)
    free, other = own.free(), theirs.free()
    if free.labels != other.labels:  # one lies on a surface that the other does not
        return Information.of(title, math.inf, 0, problems)
    whole_columns(other)
    return _from_draws(title, free, other.points, problems)


def _from_prior(own: Selection, model: Model) -> Information:
    title, fit, prior = f"KL divergence in {own} from the prior", own.fit, before_data(model.equations)
    with suppress(Unsuitable):
        if model is fit.model and not math.isnan(nats := finite.of_everything(own.model, own.elements)[1]):
            return Information.of(title, max(nats, 0), 0, fit.problems)
    with suppress(Unsuitable):
        return Information.of(title, _exact_divergence(own, prior, own.elements), 0, fit.problems)
    names = dict(own.positions)
    chosen = [each for each in priors(prior) if each.name in names]
    is_all, own = len(own.positions) == sum(fit.quantities[name].size for name in names), own.free()
    if is_all and are_whole(prior, chosen, names) and all(each.is_normalised for each in chosen):
        logs, problems = _own_log_density(own)
        return _averaged(title, logs - prior_densities(fit, chosen, model).sum(axis=1), [*problems, *fit.problems], 0)
    arrays = prior_draws(model, names, fit.seed)
    points = np.column_stack([arrays[name].reshape(len(arrays[name]), -1)[:, at] for name, at in own.positions])
    return _from_draws(title, own, points[np.isfinite(points).all(axis=1)].astype(float), fit.problems)


def _from_draws(title: str, own: Selection, others: Floats, problems: Sequence[str]) -> Information:
    logs, found = _own_log_density(own)
    is_whole = whole_columns(own)
    if (np.ptp(others, axis=0)[~is_whole] == 0).any():
        return Information.of(title, math.inf, 0, problems)
    estimate = Estimate(others, is_whole, own.points)
    theirs = estimate(own.points)
    if (unseen := estimate.unseen(others, own.points)) > MOST_UNSEEN:
        found.append(
            f"{unseen:.0%} of the draws of {own} lie where the other distribution has almost none, so its density "
            "there is extrapolated. The divergence is large, and the figure is rough."
        )
    # The halves' disagreement is one noisy look at the error, so a normal's own is its floor.
    noise = max(abs(np.diff(theirs.mean(axis=1)).item()) / 2, math.sqrt(others.shape[1] / len(others)))
    return _averaged(title, logs - theirs.mean(axis=0), [*found, *problems], 0, noise)


def _exact_entropy(chosen: Selection) -> float:
    with suppress(Unsuitable):
        return max(finite.of_everything(chosen.model, chosen.elements)[0], 0)
    return float(special.entr(np.exp(chosen.table()[1])).sum())


def _exact_divergence(own: Selection, other: Equations, elements: Sequence[Element]) -> float:
    finite_part(other, [name for name, _ in elements])
    rows, logs = own.table()
    others = finite.log_probabilities(other, elements, rows)
    return max(float(np.exp(logs) @ (logs - others)), 0) if np.isfinite(others).all() else math.inf


def _own_log_density(chosen: Selection) -> tuple[Floats, list[str]]:
    """At each draw, and why not to trust it."""
    estimate = Estimate(chosen.points, whole_columns(chosen))
    logs = estimate(chosen.points)
    flattery = np.where(estimate.half == 0, logs[0] - logs[1], logs[1] - logs[0]).mean() / 2
    problems = []
    if any(is_aligned(chosen.fit, name) for name in dict(chosen.positions)):
        problems.append(
            "The draws show one of several equivalent answers, so this figure is of that one, and not of the whole "
            "posterior. Ask about values that relabelling or rotating the components does not change."
        )
    if flattery > MOST_BIAS or not estimate.is_resolved:
        cure = "Ask about fewer variables, leave out any that the others determine, or fit with more `draws`."
        problems.append(f"The draws are too few to resolve the distribution of {chosen}. {cure}")
    return logs.mean(axis=0), problems


def _averaged(
    title: str, terms: Floats, problems: Sequence[str], least: float = -math.inf, noise: float = 0
) -> Information:
    """The error is by batch means, which allows for the dependence between neighbouring draws."""
    if not np.isfinite(terms).all():
        return Information.of(title, math.inf, 0, problems)
    error = np.std([each.mean() for each in np.array_split(terms, BLOCKS)], ddof=1) / math.sqrt(BLOCKS)
    return Information.of(title, max(float(terms.mean()), least), math.hypot(error, noise, 1 / len(terms)), problems)
