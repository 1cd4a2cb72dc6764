"""Matching the arguments of a call to the parameters of what it calls."""

from collections.abc import Collection, Sequence

from ppl.errors import ModelError, did_you_mean
from ppl.syntax import nodes

# What other languages call a parameter, and the name here. Only names that mean the same belong here.
FOREIGN_NAMES = {"loc": "mu", "mean": "mu", "sd": "sigma", "std": "sigma", "scale": "sigma", "lam": "rate", "df": "nu"}


def match_arguments(
    call: nodes.Call, parameters: Sequence[str], optional: Collection[str] = ()
) -> dict[str, nodes.Expression]:
    name = call.function.name
    signature = f"write `{name}({', '.join(parameters)})`"
    if len(call.arguments) > len(parameters):
        message = f"`{name}` takes {len(parameters)} argument{'s' * (len(parameters) != 1)}, not {len(call.arguments)}"
        raise ModelError("wrong-arguments", message, call.arguments[len(parameters)].place, signature)
    matched = dict(zip(parameters, call.arguments, strict=False))
    for keyword in call.keywords:
        given = keyword.name.name
        if given not in parameters:
            meant = FOREIGN_NAMES.get(given)
            hint = f"did you mean `{meant}`?" if meant in parameters else did_you_mean(given, parameters) or signature
            if given in ("shape", "size", "dims") and name[0].isupper():
                hint = "for several draws, name a dimension on the left, as in `mu[K] ~ ...`"
            raise ModelError("wrong-arguments", f"`{name}` has no parameter `{given}`", keyword.name.place, hint)
        if given in matched:
            raise ModelError("wrong-arguments", f"`{given}` is given twice", keyword.name.place, signature)
        matched[given] = keyword.value
    for parameter in parameters:
        if parameter not in matched and parameter not in optional:
            raise ModelError("wrong-arguments", f"`{name}` needs `{parameter}`", call.place, signature)
    return matched
