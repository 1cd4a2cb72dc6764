"""Calls of distributions."""

from collections.abc import Callable

from ppl.check.arguments import match_arguments
from ppl.check.context import Context, not_yet
from ppl.check.tensors import Tensor, build, common_axes, elementwise, number, of_kind
from ppl.errors import Error, ModelError, did_you_mean
from ppl.ir.expressions import Expr, Law
from ppl.ir.rewriting import table
from ppl.library.catalogue import FAMILIES
from ppl.library.distribution import Distribution, Parameter
from ppl.library.laws import log_density_anywhere
from ppl.syntax import nodes

Evaluate = Callable[[nodes.Expression, Context], Tensor]

OF_A_LAW = {"log_density": log_density_anywhere}
PLANNED = {
    *("MvNormal", "MvStudentT", "Dirichlet", "Multinomial", "LKJ", "Wishart"),
    *("Truncated", "Censored", "Mixture", "ZeroInflated", "Ordered"),
}
# Other languages' names, without case or underscores, that the nearest spelling would miss or mistake.
FOREIGN = {
    "dnorm": "`Normal(mu, sigma)`, which takes a standard deviation and not a precision",
    "gaussian": "`Normal(mu, sigma)`",
    "stdnormal": "`Normal(0, 1)`",
    "dlnorm": "`LogNormal(mu, sigma)`, which takes a standard deviation and not a precision",
    "dunif": "`Uniform(lower, upper)`",
    "dexp": "`Exponential(rate)`",
    "dpois": "`Poisson(rate)`",
    "dbern": "`Bernoulli(p)`",
    "dbin": "`Binomial(n, p)`, with the count first",
    "dbinom": "`Binomial(n, p)`",
    "dcat": "`Categorical(p)`, whose categories count from 0",
    "dt": "`StudentT(nu, mu, sigma)`",
    "bernoullilogit": "`Bernoulli(logit=...)`",
    "binomiallogit": "`Binomial(n, logit=...)`",
    "categoricallogit": "`Categorical(logit=...)`",
    "poissonlog": "`Poisson(log_rate=...)`",
    "negbinomial2": "`NegativeBinomial(mean, dispersion)`",
    "doubleexponential": "`Laplace(mu, b)`",
    "invgamma": "`InverseGamma(shape, scale)`",
    "multinormal": "`MvNormal(mu, cov)`",
    "halfflat": "`Flat(0, inf)`",
}


def law(node: nodes.Expression, context: Context, evaluate: Evaluate) -> Tensor:
    """An array of independent laws, one for each element of the arguments."""
    if not isinstance(node, nodes.Call):
        hint = f"write `{node.place.text}(...)`" if node.place.text in FAMILIES else "a derived value takes `=`"
        raise ModelError("not-a-distribution", "this is not a distribution", node.place, hint)
    if node.function.name not in FAMILIES:
        raise _unknown(node.function, context)
    family = _parameterisation(node)
    names = [parameter.name for parameter in family.parameters]
    given = match_arguments(node, names, [each.name for each in family.parameters if each.default is not None])
    places = (node.place, *(given[name].place if name in given else node.place for name in names))
    arguments = [_argument(each, given.get(each.name), family, context, evaluate) for each in family.parameters]
    axes = common_axes([argument.axes for argument in arguments], node.place)
    return Tensor(Law(family, tuple(argument.element for argument in arguments), places), family.kind, axes)


def function_of_law(node: nodes.Call, context: Context, evaluate: Evaluate) -> Tensor:
    given = match_arguments(node, ["distribution", "x"])
    operands = law(given["distribution"], context, evaluate), number(evaluate(given["x"], context), node.place)
    return elementwise(OF_A_LAW[node.function.name], "real", operands, node.place)


def _parameterisation(call: nodes.Call) -> type[Distribution]:
    first, *others = FAMILIES[call.function.name]
    keywords = {keyword.name.name for keyword in call.keywords} - {each.name for each in first.parameters}
    return next((family for family in others if keywords & {each.name for each in family.parameters}), first)


def _argument(
    parameter: Parameter,
    node: nodes.Expression | None,
    family: type[Distribution],
    context: Context,
    evaluate: Evaluate,
) -> Tensor:
    if node is None:
        assert parameter.default is not None
        return Tensor(parameter.default, "real")
    value, what = number(evaluate(node, context), node.place), f"`{parameter.name}` of `{family.name}`"
    if parameter.domain.whole:
        of_kind("int", value, node.place, what)
    if not parameter.domain.rank:
        return value
    if not value.axes:
        raise ModelError("wrong-shape", f"{what} must be a vector, and this is a single {value.kind}", node.place)

    def vector(*index: Expr) -> Expr:
        return table(value.axes[-1].size, lambda k: value.at(*index, k))

    return build(value.kind, value.axes[:-1], vector)


def _unknown(name: nodes.Name, context: Context) -> Error:
    if name.name in PLANNED:
        return not_yet(f"`{name.name}`", name.place)
    if name.name in context.functions:
        hint: str | None = "a `fn` draws nothing, so its result takes `=`; a `simulator` may draw"
        return ModelError("not-a-distribution", f"`{name.name}` is not a distribution", name.place, hint)
    foreign = FOREIGN.get(name.name.casefold().replace("_", ""))
    simulators = [each for each, function in context.functions.items() if function.is_simulator]
    hint = f"write {foreign}" if foreign else did_you_mean(name.name, [*FAMILIES, *PLANNED, *simulators])
    hint = hint or "a derived value takes `=`, and a draw takes a distribution or a simulator"
    return ModelError("unknown-name", f"unknown distribution `{name.name}`", name.place, hint)
