"""The evidence of a fit: its method's own figure, or else bridge sampling from its chains."""

from dataclasses import dataclass

import numpy as np

from ppl.api.fit import Fit
from ppl.api.views.density import DensityView
from ppl.api.views.from_prior import why_no_evidence
from ppl.arrays import Floats
from ppl.errors import Error, ModelError, OptionError, printable
from ppl.inference.evidence.bridge import FEWEST_DRAWS, bridge
from ppl.inference.options import checked
from ppl.inference.protocols import Run, available_cores
from ppl.passes.plan import sampling_everything

BRIDGED = ("nuts", "mh", "gibbs")


@dataclass(frozen=True)
class Evidence:
    log_evidence: float
    error: float  # the Monte Carlo standard error of that, which is 0 where nothing was random
    method: str  # the fit's own, or "bridge"
    problems: tuple[str, ...]  # why not to trust it, with those of the fit

    def __str__(self) -> str:
        error = f" ± {self.error:.2g}" if self.error else ""
        lines = [f"log evidence {self.log_evidence:z.3f}{error}, by {self.method}"]
        return "\n".join(lines + [f"problem: {printable(problem)}" for problem in self.problems])


def evidence(fit: Fit, seed: int | None = None) -> Evidence:
    """The log of the marginal likelihood, with its error. `seed` is the fit's own unless it is given."""
    if not isinstance(fit, Fit):
        message = f"`evidence` takes a fit, not a {type(fit).__name__}"
        raise OptionError("bad-option", message, hint="write `ppl.evidence(model.fit())`")
    seed = fit.seed if seed is None else checked("seed", seed, int)
    if fit.log_evidence is not None:
        error = fit.diagnostics.get("log_evidence_error") or 0.0
        return Evidence(fit.log_evidence, error, fit.method, tuple(fit.problems))
    if obstacle := why_no_evidence(fit.model.equations):
        hint = "the evidence needs normalised priors: make a `Flat` proper, and an `Ordered`'s components alike"
        raise ModelError("no-evidence", f"there is no evidence: {obstacle.reason}", obstacle.place, hint)
    if fit.method not in BRIDGED:
        raise _refusal(fit)
    if "aligned" in fit.diagnostics:
        message = "the draws of this fit show one of several equivalent answers, and the evidence sums over them all"
        raise OptionError("no-evidence", message, hint="fit with `smc`")
    density = fit.model.density()
    found = bridge(density, _chains(fit, density), Run(seed, available_cores()))
    return Evidence(found.log_evidence, found.error, "bridge", (*fit.problems, *found.problems))


def _chains(fit: Fit, density: DensityView) -> Floats:
    """The fit's points as this density takes them. Those of `gibbs` also hold the states that it sums out."""
    if (points := fit.posterior.points) is None:
        message = "this fit was saved without the points that bridge sampling needs"
        raise OptionError("no-evidence", message, hint="fit it again")
    if points.shape[1] < FEWEST_DRAWS:
        message = f"bridge sampling needs {FEWEST_DRAWS} draws in each chain, and this fit keeps {points.shape[1]}"
        raise OptionError("no-evidence", message, hint="fit with more `draws`, or with `smc`")
    if points.shape[2] == density.size:
        return points
    arrays = sampling_everything(fit.model.equations).layout.arrays
    is_sampled = [np.full(len(free.discrete), name in density.plan.layout.arrays) for name, free in arrays.items()]
    return points[:, :, np.concatenate(is_sampled)]


def _refusal(fit: Fit) -> Error:
    applies = fit.model.methods()
    able = [f"`{name}`" for name in ("exact", "nuts", "smc") if not applies[name]]
    what = "an interrupted fit" if fit.posterior.interrupted else "a fit"
    hint = f"fit with {' or '.join(able)}" if able else "models with no likelihood are weighed by `ppl.compare`"
    return OptionError("no-evidence", f"{what} by `{fit.method}` gives no evidence", hint=hint)
