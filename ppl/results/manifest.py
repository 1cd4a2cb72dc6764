"""A record as JSON and back, with its arrays kept elsewhere. `docs/saved-format.md` specifies it.

Old files must always open. So a key may be added, if it is read with a default, but none may change its meaning.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from ppl.arrays import AnyArray, Floats
from ppl.data.dataset import Dataset, Dimension
from ppl.results.posterior import Outcomes, Posterior
from ppl.results.quantities import Quantity
from ppl.results.record import Record

Reference = dict[str, Any]  # where an array is kept
ARRAY = "@array"  # marks a reference inside the state of an unfinished run


def describe(record: Record, store: Callable[[str, AnyArray], Reference]) -> str:
    def stored(arrays: Mapping[str, AnyArray]) -> dict[str, Reference]:
        return {name: store(name, np.asarray(values)) for name, values in arrays.items()}

    posterior = record.posterior
    manifest = {
        "sources": [{"name": name, "text": text} for name, text in record.sources.items()],
        "dimensions": [
            {"name": name, "size": each.size, "labels": each.labels, "sorted_from_data": each.sorted_from_data}
            for name, each in record.dataset.dimensions.items()
        ],
        "variables": [asdict(quantity) for quantity in record.quantities.values()],
        "method": record.method,
        "reason": record.reason,
        "seed": str(record.seed),
        "options": dict(record.options),
        "diagnostics": dict(posterior.diagnostics),
        "problems": posterior.problems,
        "log_evidence": posterior.log_evidence,
        "is_markov_chain": posterior.is_markov_chain,
        "interrupted": posterior.interrupted,
        "length": posterior.length,
        "means": stored(posterior.means),
        "standard_errors": stored(posterior.standard_errors),
        "probabilities": {
            name: {"first": each.first, "table": store(name, each.table)}
            for name, each in posterior.probabilities.items()
        },
        "data": stored(record.dataset.arrays),
        "given": stored(record.given),
        "draws": stored(posterior.draws),
        "values": stored(record.values),
        "statistics": stored(posterior.statistics),
        "weights": None if posterior.weights is None else store("weights", posterior.weights),
        "points": None if posterior.points is None else store("points", posterior.points),
        "encoder": stored(posterior.encoder),
        "picks": None if record.picks is None else store("picks", record.picks),
        "state": _with_references(posterior.state, store),
    }
    return json.dumps(manifest, default=_plain)


def rebuild(text: bytes, fetch: Callable[[Reference], AnyArray]) -> Record:
    manifest = json.loads(text)

    def floats(key: str) -> dict[str, Floats]:
        return {name: np.asarray(fetch(reference), dtype=np.float64) for name, reference in manifest[key].items()}

    dimensions = {
        each["name"]: Dimension(
            each["name"],
            each["size"],
            None if each["labels"] is None else tuple(each["labels"]),
            each["sorted_from_data"],
        )
        for each in manifest["dimensions"]
    }
    quantities = {
        each["name"]: Quantity(
            each["name"],
            each["kind"],
            tuple(each["shape"]),
            tuple(each["dimensions"]),
            each["role"],
            each.get("labels_of"),
            each.get("is_constant", False),
        )
        for each in manifest["variables"]
    }
    posterior = Posterior(
        draws=floats("draws"),
        diagnostics=manifest["diagnostics"],
        problems=tuple(manifest["problems"]),
        weights=manifest["weights"] and fetch(manifest["weights"]),
        is_markov_chain=manifest["is_markov_chain"],
        statistics={name: fetch(reference) for name, reference in manifest["statistics"].items()},
        log_evidence=manifest["log_evidence"],
        interrupted=manifest["interrupted"],
        means=floats("means"),
        standard_errors=floats("standard_errors") if "standard_errors" in manifest else {},
        probabilities={
            name: Outcomes(each["first"], np.asarray(fetch(each["table"]), dtype=np.float64))
            for name, each in manifest["probabilities"].items()
        },
        length=manifest["length"],
        state=_with_arrays(manifest.get("state"), fetch),
        points=manifest.get("points") and fetch(manifest["points"]),
        encoder=floats("encoder") if "encoder" in manifest else {},
    )
    return Record(
        sources={source["name"]: source["text"] for source in manifest["sources"]},
        dataset=Dataset(floats("data"), dimensions),
        quantities=quantities,
        given=floats("given"),
        posterior=posterior,
        values=floats("values"),
        picks=manifest["picks"] and fetch(manifest["picks"]),
        method=manifest["method"],
        reason=manifest["reason"],
        seed=int(manifest["seed"]),
        options=manifest["options"],
    )


def _with_references(value: Any, store: Callable[[str, AnyArray], Reference]) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_references(each, store) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_references(each, store) for each in value]
    return {ARRAY: store(ARRAY, value)} if isinstance(value, np.ndarray) else value


def _with_arrays(value: Any, fetch: Callable[[Reference], AnyArray]) -> Any:
    if isinstance(value, dict):
        return fetch(value[ARRAY]) if ARRAY in value else {key: _with_arrays(v, fetch) for key, v in value.items()}
    return [_with_arrays(each, fetch) for each in value] if isinstance(value, list) else value


def _plain(value: object) -> object:
    """An option such as an executor is kept as a description of itself."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)
