"""The elements of a fit that a question of information is about."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppl.api.fit import Fit
from ppl.arrays import Bools, Floats
from ppl.errors import Error, OptionError, did_you_mean
from ppl.ir.model import Equations
from ppl.passes.fitted.priors import are_whole, priors
from ppl.passes.summing.joint import Element, finite_part
from ppl.results.quantities import element_name
from ppl.workflow.extracts import columns_of, need_draws
from ppl.workflow.information import finite
from ppl.workflow.wording import some_of

MOST_CONTINUOUS, FEW_VALUES, MOST_TIED = 50, 20, 0.1

Names = str | Iterable[str]


@dataclass(frozen=True)
class Selection:
    """Some elements of a fit's arrays."""

    fit: Fit
    words: list[str]
    positions: list[tuple[str, int]]

    @property
    def model(self) -> Equations:
        return self.fit.model.equations

    @property
    def elements(self) -> list[Element]:
        shapes = {name: self.fit.quantities[name].shape for name, _ in self.positions}
        return [(name, tuple(map(int, np.unravel_index(at, shapes[name])))) for name, at in self.positions]

    @property
    def labels(self) -> list[str]:
        along = {name: self.fit.quantities[name].labels(self.fit.dataset.dimensions) for name, _ in self.positions}
        return [element_name(name, along[name], at) for name, at in self.positions]

    @cached_property
    def points(self) -> Floats:
        arrays = {name: columns_of(self.fit, name) for name in dict(self.positions)}
        return np.column_stack([arrays[name][:, at] for name, at in self.positions])

    def table(self) -> tuple[Floats, Floats]:
        """Raises `Unsuitable` unless it can be exact."""
        finite_part(self.model, dict(self.positions))
        seen = np.empty((len(self.positions), 0))
        with suppress(Error):  # a fit with marginal probabilities alone
            seen = self.points.T
        return finite.table(self.model, self.elements, [np.unique(each) for each in seen])

    def free(self) -> "Selection":
        """Without the real elements that earlier ones of the same array fix, as they do the last of some shares."""
        need_draws(self.fit, "an estimate of information")
        for name in dict(self.positions).keys() & self.fit.options.get("point", ()):
            message = f"`{name}` has no density, since the fit has a point estimate of it"
            raise OptionError("no-density", message, hint="fit again without `point`")
        kept: list[int] = []
        for name in dict(self.positions):
            own = [n for n, (other, _) in enumerate(self.positions) if other == name]
            is_real = self.fit.quantities[name].kind == "real" and np.isfinite(self.points[:, own]).all()
            kept += np.compress(_are_independent(self.points[:, own]), own).tolist() if is_real else own
        return Selection(self.fit, self.words, [self.positions[n] for n in kept] or self.positions)

    def __str__(self) -> str:
        return some_of(self.words)


def select(fit: Fit, names: Names | None) -> Selection:
    if not isinstance(fit, Fit):
        raise OptionError("bad-option", f"this needs a fit, not a {type(fit).__name__}", hint="write `model.fit()`")
    if names is None:
        names = _parameters(fit)
    words = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not words:
        raise OptionError("bad-option", "no variable is named", hint=f"the fit has {', '.join(fit.keys()[:20])}")
    positions: list[tuple[str, int]] = []
    for word in words:
        quantity = fit.holdings.quantity(str(word).partition("[")[0])
        name, along = quantity.name, quantity.labels(fit.dataset.dimensions)
        if word == name:
            positions += [(name, at) for at in range(quantity.size)]
            continue
        numbered = [range(size) for size in quantity.shape]
        known = {element_name(name, axes, at): at for axes in (numbered, along) for at in range(quantity.size)}
        if (at := known.get(word, known.get(word.replace(", ", ",")))) is None:
            raise OptionError("not-in-fit", f"the fit has no `{word}`", hint=did_you_mean(word, known))
        positions.append((name, at))
    return Selection(fit, words, list(dict.fromkeys(positions)))


def whole_columns(chosen: Selection) -> Bools:
    """Which elements take few or whole values. The others must have a density together."""
    points, is_whole = chosen.points, []
    for (name, _), label, column in zip(chosen.positions, chosen.labels, points.T, strict=True):
        quantity, counts = chosen.fit.quantities[name], np.unique(column, return_counts=True)[1]
        is_whole.append(quantity.kind != "real" or len(counts) <= (FEW_VALUES if quantity.role == "derived" else 1))
        if not np.isfinite(column).all() or (not is_whole[-1] and counts.max() > MOST_TIED * len(column)):
            message = f"`{label}` has no density: its draws are not all finite, or many of them are equal"
            raise OptionError("no-density", message, hint="ask about the unknowns that it is computed from")
    real = points[:, ~np.array(is_whole)]
    if real.shape[1] > min(MOST_CONTINUOUS, len(points) // 20):
        message = f"{len(points):,} draws cannot tell the density of {real.shape[1]:,} continuous values"
        raise OptionError("no-density", message, hint=f"ask about at most {MOST_CONTINUOUS}, with 20 draws for each")
    if not _are_independent(real).all():
        message = f"{chosen} have no joint density, since some of their elements determine another"
        raise OptionError("no-density", message, hint="leave out those that are computed from the others")
    return np.array(is_whole)


def _are_independent(points: Floats) -> Bools:
    """Which columns are not linear in those before them. Past as many columns as rows, it cannot be told."""
    centred = points - points[0]
    lengths = np.abs(np.diag(np.linalg.qr(centred, mode="r")))
    found = np.ones(points.shape[1], dtype=bool)
    found[: len(lengths)] = lengths > 1e-9 * np.linalg.norm(centred, axis=0)[: len(lengths)]
    return found


def _parameters(fit: Fit) -> list[str]:
    """The unknowns whose priors were chosen outright, or all of them if there are none, or if none is continuous."""
    model = fit.model.equations
    every = list(priors(model))
    unknowns = [name for name, each in model.variables.items() if each.role == "unknown"]
    unknowns = [name for name in unknowns if name not in fit.options.get("point", ())]
    assumed = {each.name for each in every if each.is_assumption}
    chosen = [name for name in unknowns if name in assumed and are_whole(model, every, [name])]
    return chosen if any(model.variables[name].kind == "real" for name in chosen) else unknowns
