"""Which of a fit's arrays its summary shows, and what is said above and below them."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ppl.api.holdings import MOST_OUTCOMES, SHORT_ARRAY, Holdings
from ppl.arrays import Floats
from ppl.results.posterior import Outcomes, Posterior
from ppl.results.record import Record
from ppl.results.summary import Section, Summary
from ppl.results.weights import effective_size

NAMED_ARRAY = 1000  # the most elements that are shown whole of an array that was asked for by name
HEADLINE_DIAGNOSTICS = ("divergences", "simulations", "tolerance")


def summarise(held: Holdings, names: str | Iterable[str] | None, problems: Sequence[str]) -> Summary:
    if names is None:
        (shown, notes), longest = _usual(held), SHORT_ARRAY
    else:
        shown, notes, longest = list(dict.fromkeys([names] if isinstance(names, str) else names)), [], NAMED_ARRAY
    sections = [_section(held, name) for name in shown]
    return Summary(_title(held.record, sections), sections, held.posterior, notes, problems, longest)


def extent(posterior: Posterior, is_tabled: bool) -> str:
    if is_tabled and not posterior.draws:
        return "marginal probabilities"
    chains, length = posterior.shape
    if chains * length == 1:
        return "one draw"
    if posterior.weights is not None:
        return f"{length:,} weighted draws (ESS {effective_size(posterior.weights):,.0f})"
    return f"{chains} chains of {length:,} draws" if chains > 1 else f"{length:,} draws"


def _usual(held: Holdings) -> tuple[list[str], list[str]]:
    """The names to show, with those of partly empty data last, and notes on the others."""
    varying, quantities, diagnostics = held.varying, held.quantities, held.posterior.diagnostics
    wanted = [name for name in varying if not quantities[name].is_constant]
    tabled = {name for name in wanted if _table(held, name)}
    kept, failures = held.keep(name for name in wanted if name not in tabled and quantities[name].role != "simulated")
    shown = [name for name in wanted if name in kept or name in tabled]
    notes = [diagnostics["note"]] if "note" in diagnostics else []
    notes += [f"`{name}` could not be computed: {error.message}" for name, error in failures.items()]
    notes += ["The model has no unknowns."] * (not wanted)
    if others := [name for name in varying if name not in shown and name not in failures]:
        notes.append(f"Not shown, but there by name: {', '.join(others)}.")
    return sorted(shown, key=lambda name: name in held.given), notes


def _table(held: Holdings, name: str) -> Outcomes | None:
    """Its probabilities, where they say all that a summary does, with no need to draw it."""
    outcomes = held.outcomes(name)
    is_enough = outcomes and (not held.posterior.draws or (_is_point(held) and 0 <= outcomes.first < MOST_OUTCOMES))
    return outcomes if is_enough else None


def _is_point(held: Holdings) -> bool:
    return bool(held.posterior.draws) and held.posterior.shape == (1, 1)


def _section(held: Holdings, name: str) -> Section:
    quantity, dimensions = held.quantity(name), held.record.dataset.dimensions
    positions, shape = np.arange(quantity.size), (*held.posterior.shape, quantity.size)
    values: Floats | Outcomes
    if held.is_given(name):
        values = np.broadcast_to(held.given[name].ravel(), shape)
    else:
        values = _table(held, name) or held.values(name).reshape(shape)
        if name in held.given:
            positions = np.flatnonzero(np.isnan(held.given[name]))
    categories = dimensions[quantity.labels_of].labels if quantity.labels_of else None
    if not categories and isinstance(values, Outcomes) and _is_point(held):  # which has no columns for quantiles
        categories = tuple(range(values.first + len(values.table)))
    return Section(name, quantity.labels(dimensions), values, positions, quantity.kind != "real", categories)


def _title(record: Record, sections: Iterable[Section]) -> list[str]:
    posterior, log_evidence = record.posterior, record.posterior.log_evidence
    facts = [extent(posterior, all(isinstance(each.values, Outcomes) for each in sections))]
    figures = {key: posterior.diagnostics.get(key) for key in HEADLINE_DIAGNOSTICS}
    figures["log evidence"] = log_evidence and round(log_evidence, 12)  # the rest is rounding error
    for key, figure in figures.items():
        if isinstance(figure, int | float):
            facts.append(f"{key} {figure:,}" if isinstance(figure, int) else f"{key} {figure:z.6g}")
    if log_evidence is not None and (error := posterior.diagnostics.get("log_evidence_error")):
        places = min(max(1 - math.floor(math.log10(error)), 0), 6)
        facts[-1] = f"log evidence {log_evidence:z.{places}f} ± {error:.{places}f}"
    method = f"{record.method}: {record.reason}" if record.reason else record.method
    return [method, f"{', '.join(facts)}, seed {record.seed}"]
