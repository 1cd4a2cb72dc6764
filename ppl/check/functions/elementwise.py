"""The functions that work on each element by itself."""

from functools import partial

from ppl.check.functions.sites import BUILTINS, Site, Term, builtin
from ppl.check.tensors import Tensor, elementwise, widest
from ppl.ir.model import Kind
from ppl.library import functions as f
from ppl.library import special


def _map(site: Site, x: Tensor, *, function: Term, kind: Kind | None) -> Tensor:
    return elementwise(function, kind or widest("int", x.kind), [x], site.place)


_ELEMENTWISE: dict[Kind | None, dict[str, Term]] = {
    "real": {
        **{each.name: each for each in (f.exp, f.log, f.log1p, f.expm1, f.sqrt, f.sin, f.cos, f.tan, f.atan, f.tanh)},
        **{each.name: each for each in (f.sigmoid, f.softplus, special.erf, special.lgamma)},
        "logit": f.logit,
    },
    "int": {"floor": f.floor, "ceil": f.ceil, "round": f.nearest},
    None: {"abs": f.absolute, "relu": lambda x: f.maximum(0, x)},
}
BUILTINS |= {
    name: partial(_map, function=function, kind=kind)
    for kind, functions in _ELEMENTWISE.items()
    for name, function in functions.items()
}


@builtin
def clip(site: Site, x: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    kind = widest(x.kind, lower.kind, upper.kind)
    return elementwise(lambda x, a, b: f.minimum(f.maximum(x, a), b), kind, [x, lower, upper], site.place)
