"""PML: write how the data came about, and get a posterior."""

import importlib
from typing import TYPE_CHECKING, Any

from ppl.errors import DataError, Error, InferenceError, ModelError, OptionError

if TYPE_CHECKING:
    from ppl.api.fit import Fit
    from ppl.api.interrupts import Interrupted
    from ppl.api.model import Model
    from ppl.api.program import Program, load, parse
    from ppl.api.saved import open_fit
    from ppl.check.functions.extern_simulators import batched
    from ppl.workflow.calibration import calibrate
    from ppl.workflow.comparison import compare
    from ppl.workflow.criticism.checks import posterior_check, prior_check
    from ppl.workflow.criticism.sensitivity import sensitivity
    from ppl.workflow.evidence import evidence
    from ppl.workflow.information import entropy, kl_divergence, mutual_information
    from ppl.workflow.report import report

__version__ = "0.1.0"

__all__ = [
    "DataError",
    "Error",
    "Fit",
    "InferenceError",
    "Interrupted",
    "Model",
    "ModelError",
    "OptionError",
    "Program",
    "batched",
    "calibrate",
    "compare",
    "entropy",
    "evidence",
    "kl_divergence",
    "load",
    "mutual_information",
    "open_fit",
    "parse",
    "posterior_check",
    "prior_check",
    "report",
    "sensitivity",
]

# Imported when first used, so that `ppl --help` does not wait for the compiler.
_HOMES = {
    **dict.fromkeys(["Program", "load", "parse"], "api.program"),
    "Model": "api.model",
    "Fit": "api.fit",
    "Interrupted": "api.interrupts",
    "open_fit": "api.saved",
    "calibrate": "workflow.calibration",
    "compare": "workflow.comparison",
    **dict.fromkeys(["prior_check", "posterior_check"], "workflow.criticism.checks"),
    "sensitivity": "workflow.criticism.sensitivity",
    **dict.fromkeys(["entropy", "mutual_information", "kl_divergence"], "workflow.information"),
    "evidence": "workflow.evidence",
    "report": "workflow.report",
    "load_ipython_extension": "api.magic",
    "batched": "check.functions.extern_simulators",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ppl' has no attribute '{name}'")
    return getattr(importlib.import_module(f"ppl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
