"""Calls of distributions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ppl.check.arguments import match_arguments
from ppl.check.context import Context
from ppl.check.intervals import NO_LIMIT
from ppl.check.law_arguments import alike_if_equal, folded_axes, implied_matrices, value_of, with_nugget
from ppl.check.tensors import Axis, Tensor, build, common_axes, elementwise, number, of_kind, of_rank
from ppl.errors import Error, ModelError, did_you_mean
from ppl.ir.expressions import Expr, Law, as_expr, equal
from ppl.library.catalogue import FAMILIES
from ppl.library.composite import CensoredByFlag, lacking_tails
from ppl.library.distribution import Distribution, Joint, Parameter
from ppl.library.laws import distribution, log_density_anywhere, with_valid_arguments
from ppl.library.mixture import Either, Mixture, MixtureOfVectors
from ppl.library.multivariate import Elliptical
from ppl.library.ordered import Ordered
from ppl.syntax import nodes

Evaluate = Callable[[nodes.Expression, Context], Tensor]

OF_A_LAW = ("log_density", "log_cdf", "log_survival")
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
    "dmnorm": "`MvNormal(mu, precision=...)`",
    "multinormalcholesky": "`MvNormal(mu, chol=...)`",
    "lkjcorr": "`LKJ(size, eta)`",
    "truncatednormal": "`Truncated(Normal(mu, sigma), lower=..., upper=...)`",
    "zeroinflatedpoisson": "`ZeroInflated(p_zero, Poisson(rate))`",
    "normalmixture": "`Mixture(weights, Normal(mu, sigma))`",
    "exp": "`Exponential(rate)`",
    "halfflat": "`Flat(0, inf)`",
}


@dataclass(frozen=True)
class Laws:
    batch: Tensor  # independent laws, one for each element of the arguments
    event: tuple[Axis, ...] = ()  # the axes of one value
    along: Axis | None = None  # that of the vectors among the arguments

    @property
    def distribution(self) -> Distribution:
        assert isinstance(self.batch.element, Law)
        return distribution(self.batch.element)

    def tensor(self) -> Tensor:
        """Each element of the draw, with the law of the value that it is part of."""
        batch = self.batch
        return build(batch.kind, (*batch.axes, *self.event), lambda *index: batch.at(*index[: batch.rank]))


def law(node: nodes.Expression, context: Context, evaluate: Evaluate, is_unknown: bool = False) -> Laws:
    if not isinstance(node, nodes.Call):
        hint = f"write `{node.place.text}(...)`" if node.place.text in FAMILIES else "a derived value takes `=`"
        raise ModelError("not-a-distribution", "this is not a distribution", node.place, hint)
    if node.function.name not in FAMILIES:
        raise _unknown(node.function, context)
    family = _parameterisation(node)
    written = [each for each in family.parameters if not each.domain.source]
    given = match_arguments(node, _names(written), _names([each for each in written if each.default is not None]))
    places = [given.get(each.domain.source or each.name, node).place for each in family.parameters]
    values: dict[str, Tensor] = {}
    event: tuple[Axis, ...] = ()
    for parameter, place in zip(family.parameters, places, strict=True):
        if source := parameter.domain.source:
            if parameter.name not in values:
                is_covariance = issubclass(family, Elliptical) and source in ("cov", "scale")
                matrix = with_nugget(values[source]) if is_unknown and is_covariance else values[source]
                values |= implied_matrices(matrix, source == "chol", family.name, context, place)
        elif parameter.domain.is_law:
            inner = _inner(given[parameter.name], parameter, context, evaluate)
            values[parameter.name], event = inner.batch, inner.event
        else:
            values[parameter.name] = _argument(parameter, given.get(parameter.name), family, context, evaluate)
    arguments, along = folded_axes(family, values, node.place)
    axes = common_axes([argument.axes for argument in arguments], node.place)
    made = Law(family, tuple(argument.element for argument in arguments), (node.place, *places))
    if family is Mixture and event:
        made = Law(MixtureOfVectors, made.arguments, made.places)
    if family is Ordered:
        made = alike_if_equal(made, axes, context.builder)
    whole = distribution(made)
    if reason := whole.misuse():
        raise ModelError("wrong-distribution", f"`{family.name}` {reason}", node.place)
    if isinstance(whole, Joint) and not event:
        size = values.get("size")
        if size:
            of_rank(0, size, node.place, f"`size` of `{family.name}`")
        axis = along or replace(context.builder.axis(whole.length(), size.size_of if size else None), is_uniform=True)
        event = (replace(axis, is_uniform=False) if family is Ordered else axis,) * whole.rank
    return Laws(Tensor(made, whole.kind, axes), event, along)


def function_of_law(node: nodes.Call, context: Context, evaluate: Evaluate) -> Tensor:
    name, given = node.function.name, match_arguments(node, ["distribution", "x"])
    laws, x = law(given["distribution"], context, evaluate), number(evaluate(given["x"], context), node.place)
    if name != "log_density" and not laws.distribution.has_tails:
        raise ModelError("wrong-distribution", f"`{name}` {lacking_tails(laws.distribution, True)}", node.place)
    operands = [laws.batch, *value_of(laws.distribution, laws.event, x, context, given["x"].place)]

    def at(each: Expr, x: Expr, *more: Expr) -> Expr:
        assert isinstance(each, Law)
        if name == "log_density":
            return log_density_anywhere(each, x, *more)
        return with_valid_arguments(each, getattr(distribution(each), name)(x))

    return elementwise(at, "real", operands, node.place)


def _names(parameters: Sequence[Parameter]) -> list[str]:
    return [each.name for each in parameters]


def _parameterisation(call: nodes.Call) -> type[Distribution]:
    first, *others = FAMILIES[call.function.name]
    keywords, usual = {keyword.name.name for keyword in call.keywords}, {*_names(first.parameters)}
    family = next((each for each in others if (keywords - usual) & {*_names(each.parameters)}), first)
    for name in sorted((keywords & usual) - {*_names(family.parameters)}):
        other = min((keywords - usual) & {*_names(family.parameters)})
        raise ModelError("wrong-arguments", f"`{family.name}` takes `{name}` or `{other}`, not both", call.place)
    return family


def _inner(node: nodes.Expression, parameter: Parameter, context: Context, evaluate: Evaluate) -> Laws:
    if parameter.domain.rank and isinstance(node, nodes.List) and node.items:
        return _listed(node, [law(each, context, evaluate) for each in node.items])
    inner = law(node, context, evaluate)
    if parameter.domain.rank and not inner.batch.axes:
        hint = "give it vector arguments, as in `Normal(zeros(K), 1)`, or write a list of distributions"
        raise ModelError("wrong-shape", "this is one distribution, where several are needed", node.place, hint)
    return inner


def _listed(node: nodes.List, items: Sequence[Laws]) -> Laws:
    """The list becomes the last axis of the batch."""
    if len({(each.batch.kind == "real", len(each.event)) for each in items}) > 1:
        message = "these distributions must be all continuous or all discrete, and their values of one shape"
        hint = "for a point mass at 0 beside a density, use `ZeroInflated`"
        raise ModelError("wrong-distribution", message, node.place, hint)
    axes = common_axes([each.batch.axes for each in items], node.place)

    def pick(*index: Expr) -> Expr:
        *rest, last = (each.batch.at(*index[:-1]) for each in items)
        for position, each in reversed(list(enumerate(rest))):
            last = Law(Either, (equal(index[-1], position), each, last), (node.place,) * 4)
        return last

    batch = build(items[0].batch.kind, [*axes, Axis(as_expr(len(items)))], pick)
    return Laws(batch, common_axes([each.event for each in items], node.place))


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
    if parameter.name in NO_LIMIT and (extension := context.builder.extension):
        value = extension.or_else(value, NO_LIMIT[parameter.name])
    if parameter.domain.whole:
        is_count = parameter.name == "n" and value.kind == "real"  # other languages put the count last
        order = f"the order is `{family.name}({', '.join(_names(family.parameters))})`; `round` makes a real an int"
        flag = "it is a flag, true where the value is censored; limits go in `at_least=` and `at_most=`"
        of_kind("int", value, node.place, what, order if is_count else flag if family is CensoredByFlag else None)
    rank = parameter.domain.rank
    if value.rank < rank and not parameter.domain.may_be_single:
        message = f"{what} must be a {('vector', 'matrix')[rank - 1]}, and this is "
        raise ModelError(
            "wrong-shape", message + (value.describe() if value.axes else f"a single {value.kind}"), node.place
        )
    return value


def _unknown(name: nodes.Name, context: Context) -> Error:
    if name.name in context.functions:
        hint: str | None = "a `fn` draws nothing, so its result takes `=`; a `simulator` may draw"
        return ModelError("not-a-distribution", f"`{name.name}` is not a distribution", name.place, hint)
    foreign = FOREIGN.get(name.name.casefold().replace("_", ""))
    simulators = [each for each, function in context.functions.items() if function.is_simulator]
    hint = f"write {foreign}" if foreign else did_you_mean(name.name, [*FAMILIES, *simulators])
    hint = hint or "a derived value takes `=`, and a draw takes a distribution or a simulator"
    return ModelError("unknown-name", f"unknown distribution `{name.name}`", name.place, hint)
