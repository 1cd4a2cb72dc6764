"""`~`: draws from distributions and from simulators."""

from collections.abc import Sequence

import numpy as np

from ppl.check.builder import Array, axis_of
from ppl.check.calls import arguments_of, inline, is_opaque, opaque
from ppl.check.context import Context
from ppl.check.definitions import Piece, define, pieces_of
from ppl.check.expressions import evaluate
from ppl.check.functions.catalogue import BUILTINS
from ppl.check.functions.ordering import wasserstein
from ppl.check.functions.reductions import sum_
from ppl.check.functions.sites import Site
from ppl.check.indexing import Index
from ppl.check.laws import Laws, law
from ppl.check.tensors import Tensor, check_order, loops_over, of_rank
from ppl.data.dataset import Dimension
from ppl.errors import ModelError, Place, did_you_mean
from ppl.ir.expressions import ZERO, Expr, Read, as_expr, equal, select
from ppl.ir.model import Comparison
from ppl.ir.names import inner_name
from ppl.ir.rewriting import rewrite, substitute
from ppl.library.functions import absolute
from ppl.syntax import nodes

DISTANCES = ("euclidean", "manhattan", "wasserstein")


def draw(node: nodes.Draw, context: Context) -> None:
    source = node.distribution
    function = context.functions.get(source.function.name) if isinstance(source, nodes.Call) else None
    target = context.find(node.target.name.name)
    observed = target if isinstance(target, Array) and target.role == "observed" else None
    has_no_body = isinstance(source, nodes.Call) and is_opaque(source.function.name, context)
    if node.options and not (observed and (function or has_no_body)):
        raise ModelError("misplaced", "`with` belongs to a simulator of observed data", node.options[0].place)
    if isinstance(source, nodes.Call) and (has_no_body or (function and function.is_simulator)):
        _simulate(node, source, function, observed, context)
        return
    laws = law(source, context, evaluate, is_unknown=not observed)
    if observed and observed.labels_of:
        _check_label_outcome(context.builder.dimensions[observed.labels_of], laws, node.target)
    define(node.target, pieces_of(node.target, context), laws.tensor(), context, drawn=True, event=len(laws.event))


def _check_label_outcome(dimension: Dimension, laws: Laws, target: nodes.Target) -> None:
    outcome = laws.distribution
    name, family = target.name.name, outcome.name
    is_text = any(isinstance(label, str) for label in dimension.labels or ())
    if family not in ("Categorical", "OrderedLogistic", "Bernoulli"):
        hint = "declare it `int` if it holds numbers, or draw it from `Categorical`"
        raise ModelError("label-as-number", f"`{name}` holds labels, which `{family}` cannot draw", target.place, hint)
    if family != "Categorical" and is_text and dimension.sorted_from_data:
        hint = f'give their order, as in `dim {dimension.name} = ["low", "high"]`'
        raise ModelError("label-as-number", f"`{family}` needs the labels of `{name}` in order", target.place, hint)
    if outcome.support().upper is not as_expr(dimension.size - 1):
        message = f"`{dimension.name}` has {dimension.size} labels, and this `{family}` has another number of outcomes"
        raise ModelError("size-mismatch", message, target.place)
    if family == "Categorical" and laws.along:
        check_order(axis_of(dimension), laws.along, target.place)


def _simulate(
    node: nodes.Draw, call: nodes.Call, function: nodes.Function | None, observed: Array | None, context: Context
) -> None:
    """As with a distribution over vectors, each dimension in the brackets repeats the draw."""
    builder, name = context.builder, node.target.name.name
    pieces: list[Piece] = pieces_of(node.target, context)
    repeats = {position: piece for position, piece in enumerate(pieces) if isinstance(piece, Dimension)}
    axes = [axis_of(each) for each in repeats.values()]
    loops = loops_over(axes)
    for (position, dimension), loop in zip(repeats.items(), loops, strict=True):
        builder.loop_dimensions[loop.symbol] = dimension
        pieces[position] = Index(Tensor(loop.symbol, "int", labels_of=dimension.name), node.target.place)
    arguments = arguments_of(call, context, evaluate) if function else []
    owner = inner_name(context.owner, name) if context.owner else name
    with builder.within(*loops):
        result = (
            inline(function, arguments, context, call.place, owner) if function else opaque(call, context, evaluate)
        )
        simulated = define(node.target, pieces, result, context, drawn=True)
        is_sample = bool(node.options) and not simulated.axes  # single values mean something only together
        if observed and not is_sample:
            _compare(node, observed, simulated, context)
    if observed and is_sample:
        symbols = [loop.symbol for loop in loops]
        sample = simulated.view(axes, lambda *at: substitute(simulated.element, dict(zip(symbols, at, strict=True))))
        _compare(node, observed, sample, context)


def _compare(node: nodes.Draw, observed: Array, simulated: Tensor, context: Context) -> None:
    builder, place = context.builder, node.target.place
    if builder.extension:  # a prediction compares nothing
        return
    options = _options(node.options, context)
    given = builder.known.add("given", builder.observed[observed.name])

    def as_given(each: Expr) -> Expr:
        return Read(given, each.index) if isinstance(each, Read) and each.array == observed.name else each

    sides = [Tensor(rewrite(simulated.element, as_given), simulated.kind, simulated.axes), simulated]
    distance = options.get("distance")
    own_functions = [each for each in options.values() if each.name in context.functions]
    gaps = np.isnan(builder.observed[observed.name])
    for each in options.values():
        if (each in own_functions or each.name == "wasserstein") and gaps.any() and not gaps.all():
            what = "a `fn`" if each in own_functions else "`wasserstein`"
            message = f"{what} of `{observed.name}`, which has empty cells, is not implemented yet"
            raise ModelError("not-implemented", message, each.place)
    if summary := options.get("summary"):
        sides = [inline(context.functions[summary.name], [side], context, summary.place) for side in sides]
    is_reduced = distance is not None and (distance.name != "euclidean" or distance in own_functions)
    if distance and is_reduced:
        sides = [Tensor(ZERO, "real"), _distance(distance, sides, context, place)]
    real, features = (builder.store(side, place, "features").name for side in sides)
    comparison = Comparison(observed.name, real, features, bool(summary), bool(distance), is_reduced, place)
    builder.comparisons.append(comparison)


def _options(options: Sequence[nodes.Keyword], context: Context) -> dict[str, nodes.Name]:
    functions = [name for name, function in context.functions.items() if not function.is_simulator]
    allowed = {"summary": functions, "distance": [*DISTANCES, *functions]}
    chosen = {}
    for option in options:
        name, value = option.name.name, option.value
        if name not in allowed:
            hint = did_you_mean(name, allowed) or "it takes `summary=` and `distance=`"
            raise ModelError("wrong-arguments", f"`with` has no option `{name}`", option.name.place, hint)
        if not isinstance(value, nodes.Name) or value.name not in allowed[name]:
            others = "" if name == "summary" else ", or write `euclidean`, `manhattan` or `wasserstein`"
            hint = did_you_mean(value.place.text, allowed[name]) or f"name a `fn` of the program{others}"
            if name == "summary" and value.place.text in BUILTINS:
                hint = f"name a `fn` of the program, such as `fn f(x) {{ return {value.place.text}(x) }}`"
            raise ModelError("unknown-name", f"unknown {name} `{value.place.text}`", value.place, hint)
        chosen[name] = value
    return chosen


def _distance(name: nodes.Name, sides: list[Tensor], context: Context, place: Place) -> Tensor:
    if name.name in context.functions:
        return of_rank(0, inline(context.functions[name.name], sides, context, name.place), name.place, "a distance")
    if name.name == "wasserstein":
        return wasserstein(Site(context.builder, name.name, place), *sides)
    real, simulated = (side.element for side in sides)
    gaps = Tensor(select(equal(real, real), absolute(real - simulated), 0), "real", sides[0].axes)
    return sum_(Site(context.builder, name.name, place), gaps) if gaps.axes else gaps
