"""A prediction to which each of several fits supplies its weight's share of the draws."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ppl.api.fit import Fit
from ppl.api.prediction.result import Prediction
from ppl.api.prediction.tally import Split
from ppl.arrays import Floats
from ppl.errors import OptionError
from ppl.inference.options import checked, seed_or_fresh
from ppl.workflow.comparison.same_data import matched
from ppl.workflow.comparison.scores import naming
from ppl.workflow.wording import some_of

DRAWS, FEWEST_DRAWS = 4000, 200


def averaged(
    fits: Mapping[str, Fit],
    weights: Mapping[str, float],
    problems: Sequence[str],
    sources: Sequence[object],
    seed: int | None,
    options: Mapping[str, Any],
) -> Prediction:
    """Of the observed arrays, under the heaviest fit's names, and of whatever else they all predict by one name."""
    total = DRAWS if options.get("draws") is None else checked("draws", options["draws"], int)
    seed, labels = seed_or_fresh(seed), sorted(weights, key=lambda label: -weights[label])
    ends = np.round(total * np.cumsum([0, *(weights[label] for label in labels)])).astype(int)
    counts = {label: int(count) for label, count in zip(labels, np.diff(ends), strict=True) if count}
    seeds = np.random.SeedSequence(seed).generate_state(len(counts)).tolist()
    parts = {
        label: naming(label, fits[label].predict, *sources, seed=own, **{**options, "draws": max(count, FEWEST_DRAWS)})
        for (label, count), own in zip(counts.items(), seeds, strict=True)
    }
    first = next(iter(parts.values()))
    observed = matched({label: fits[label].model for label in parts})
    renamed = {label: dict(zip(next(iter(observed.values())), own, strict=True)) for label, own in observed.items()}
    names = {name: {label: renamed[label].get(name, name) for label in parts} for name in first}
    shared = {
        name: own
        for name, own in names.items()
        if all(_alike(first, name, parts[label], own[label]) for label in parts)
    }
    if not shared:
        hint = "give the outcome the same name and axes in each program"
        raise OptionError("cannot-predict", "the models predict nothing in common", hint=hint)

    def columns(label: str) -> Floats:
        whole = np.hstack(
            [parts[label][own[label]].reshape(-1, first.quantities[name].size) for name, own in shared.items()]
        )
        return whole[np.arange(counts[label]) * len(whole) // counts[label]].astype(float)

    values = np.random.default_rng(seed).permutation(np.vstack([columns(label) for label in parts]))

    def split() -> Split:
        """What the models disagree on is learnable."""
        chance, error = np.zeros((2, values.shape[1]))
        variances = {label: columns(label).var(axis=0) for label in parts if counts[label]}
        for label, own_variance in variances.items():
            own_chance, own_error = parts[label].split_of([own[label] for own in shared.values()])
            chance += counts[label] / total * own_variance * own_chance
            error += counts[label] / total * own_variance * own_error
        variance = values.var(axis=0)
        with np.errstate(all="ignore"):
            return Split(np.clip(np.nan_to_num(chance / variance, nan=1), 0, 1), np.nan_to_num(error / variance))

    mixed = ", ".join(f"{label} {count / total:.3g}" for label, count in counts.items())
    notes = [note for each in parts.values() for note in each.notes]
    if others := list(
        dict.fromkeys(
            name for label, each in parts.items() for name in each if all(own[label] != name for own in shared.values())
        )
    ):
        notes.append(f"Left out, since not every model predicts it alike: {some_of(others)}.")
    own = [f"`{label}`: {problem}" for label, each in parts.items() for problem in each.problems]
    return Prediction(
        [first.title[0], f"averaged over models: {mixed}", f"{total:,} draws, seed {seed}"],
        {name: first.quantities[name] for name in shared},
        first.dimensions,
        values[None],
        split,
        seed,
        list(dict.fromkeys(notes)),
        list(dict.fromkeys([*problems, *own])),
        row_inputs=first.row_inputs,
    )


def _alike(first: Prediction, name: str, other: Prediction, own: str) -> bool:
    """An axis with labels in both must have the same ones."""
    if own not in other or first.quantities[name].shape != other.quantities[own].shape:
        return False
    axes = zip(
        first.quantities[name].labels(first.dimensions), other.quantities[own].labels(other.dimensions), strict=True
    )
    return all(isinstance(a, range) or isinstance(b, range) or list(a) == list(b) for a, b in axes)
