"""`fit.encode`: the unknowns of new rows, from the network of an amortized fit."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from ppl.api.fit import Fit
from ppl.api.holdings import MODEST_VALUES
from ppl.api.prediction.consistency import extend
from ppl.api.prediction.extended import joined_with
from ppl.api.views.variational import VariationalView, features
from ppl.arrays import Floats
from ppl.blas import OneThread
from ppl.errors import OptionError
from ppl.inference.options import checked, seed_or_fresh
from ppl.inference.vi.stochastic.encoder import encoded
from ppl.memory import reserve
from ppl.passes.subsampling.plates import entries, plates


def encode(
    fit: Fit, sources: Sequence[object], values: Mapping[str, object], seed: int | None, draws: int | None
) -> dict[str, Floats]:
    encoder, plate = fit.posterior.encoder, fit.diagnostics.get("plate")
    if not encoder:
        raise OptionError("cannot-encode", "this fit has no encoder", hint='fit with `"vi", family="amortized"`')
    count = fit.posterior.shape[1] if draws is None else checked("draws", draws, int)
    extended = extend(fit, joined_with(fit, sources, values))
    model = extended.model
    view = cast(VariationalView, model.views.view("variational", "native"))
    view = view.with_terms(no_jacobian=fit.options["point"]) if fit.options.get("point") else view
    rows = next(each for each in plates(model.equations) if each.name == plate)
    axes = {name: axis for name in view.positions if (axis := rows.axis_of(model.variables[name])) is not None}
    if not any(map(extended.grew, axes)):
        raise OptionError("cannot-encode", f"no new rows of `{plate}` were given")
    (shared, own), inputs = entries(view.plan, rows), features(model.equations, model.dataset.dimensions, rows)
    widths = len(encoder["shared"]), len(encoder["mean"]), len(encoder["feature_mean"])
    if (len(shared), own.shape[1], inputs.shape[1]) != widths:
        message = "the new rows have labels, columns or unknowns that the encoder was not fitted to"
        raise OptionError("cannot-encode", message, hint="leave those out, or fit again with the new rows")

    regions = {name: extended.region(name) for name in axes}
    new = next(regions[name][axis] for name, axis in axes.items())
    reserve(8.0 * count * len(new) * own.shape[1], "the draws of the new rows")
    with OneThread():
        mean, log_sd = (each[own[new] >= 0] for each in encoded(encoder, inputs[new]))
    centre, positions = np.zeros(view.size), own[new][own[new] >= 0]
    centre[shared] = encoder["shared"]
    found = {name: np.empty((1, count, *map(len, region))) for name, region in regions.items()}
    generator, block = np.random.default_rng(seed_or_fresh(seed)), max(1, MODEST_VALUES // view.size)
    for first in range(0, count, block):
        points = np.tile(centre, (min(block, count - first), 1))
        points[:, positions] = mean + np.exp(log_sd) * generator.standard_normal((len(points), len(positions)))
        constrained = view.constrain(points)
        for name, region in regions.items():
            found[name][0, first : first + block] = constrained[name][np.ix_(np.arange(len(points)), *region)]
    return found
