"""Every scalar distribution, on the NumPy target, against its row of the table."""

import numpy as np
import pytest
from scipy import stats

from ppl.errors import ModelError, Place, Source
from ppl.evaluate.lanes import Lanes
from ppl.evaluate.machine import Machine, at_points
from ppl.ir.expressions import Read, as_expr
from ppl.ir.rewriting import substitute
from ppl.ir.statements import Block, Let
from ppl.library import categorical, discrete, positive, real
from ppl.library.catalogue import FAMILIES
from ppl.library.noise import Randomness
from tests.library.slopes import slope_at_points
from tests.library.table import EDGES, ROW_OF, ROWS, X, columns, tolerance, traced, truth, usual_points

PLACE = Place(Source("model.pml", ""), 1, 1)
pytestmark = pytest.mark.filterwarnings("ignore:Output seems independent of input")
every_row = pytest.mark.parametrize("row", ROWS, ids=str)
proper_rows = pytest.mark.parametrize("row", [row for row in ROWS if row.family.proper], ids=str)
rows_with_tails = pytest.mark.parametrize("row", [row for row in ROWS if row.tails], ids=str)


def draws(row, arguments, count=20_000):
    random = Randomness(PLACE)
    statement = Let(Read("draw", ()), traced(row)[0].sample(random))
    for scope in reversed(random.scopes):
        statement = Block(scope, (statement,))
    machine = Machine({}, count, np.random.default_rng(1))
    machine.allocate({"draw": ()}, [statement])
    symbols = {symbol: np.repeat(value, count) for symbol, value in columns(row, [(0, *arguments)]).items()}
    with np.errstate(all="ignore"):
        machine.run([statement], Lanes(np.arange(count), symbols))
    for fault, shown in machine.failures.values():
        raise fault.error(shown)
    return machine.memory["draw"]


def allowed(row, points):
    distribution, holds = traced(row)[0], traced(row)[0].consistent()
    for parameter in row.family.parameters:
        holds &= parameter.domain.holds(getattr(distribution, parameter.name))
    return at_points(holds, columns(row, points))


def test_every_family_has_a_row():
    scalar = {real.__name__, positive.__name__, discrete.__name__, categorical.__name__}
    assert {each for forms in FAMILIES.values() for each in forms if each.__module__ in scalar} == set(ROW_OF)
    assert {row.family for row in ROWS if not row.tails} == {real.VonMises, real.Flat}


def test_the_positional_form_comes_first():
    assert all(forms[0].__name__ == name for name, forms in FAMILIES.items())


@proper_rows
def test_against_scipy(row):
    distribution, points = traced(row)[0], usual_points(row)
    methods = {"logpdf" if row.family.kind == "real" else "logpmf": distribution.log_density}
    methods |= {"logcdf": distribution.log_cdf, "logsf": distribution.log_survival} if row.tails else {}
    for name, ours in methods.items():
        with np.errstate(divide="ignore"):
            expected = [getattr(row.scipy(*arguments), name)(x) for x, *arguments in points]
        np.testing.assert_allclose(at_points(ours(X), columns(row, points)), expected, 1e-9, 1e-12, err_msg=name)


@every_row
def test_values_and_gradients_against_mpmath(row):
    (distribution, symbols), points = traced(row), usual_points(row) + row.extreme
    at = columns(row, points)
    expected, slack = (np.array([each(row, point) for point in points]) for each in (truth, tolerance))
    for column, name in enumerate(["log_density", "log_cdf", "log_survival"][: 3 if row.tails else 1]):
        expression = getattr(distribution, name)(X)
        for line, symbol in enumerate([None, *symbols]):
            if symbol is not None and not symbols[symbol]:
                continue
            found = at_points(expression, at) if symbol is None else slope_at_points(expression, at, symbol)
            wanted = expected[:, line, column]
            with np.errstate(invalid="ignore"):
                right = (found == wanted) | (np.abs(found - wanted) <= slack[:, line, column]) & np.isfinite(wanted)
            right |= (symbol is not None) & np.isinf(expected[:, 0, column])
            assert right.all(), (name, symbol, [(points[k], found[k], wanted[k]) for k in np.flatnonzero(~right)])


@every_row
def test_constant_arguments_fold_to_the_same_density(row):
    for point in row.extreme:
        constants = {symbol: as_expr(value[0]) for symbol, value in columns(row, [point]).items()}
        found = at_points(substitute(traced(row)[0].log_density(X), constants), {})[0]
        assert abs(found - truth(row, point)[0, 0]) <= tolerance(row, point)[0, 0]


@pytest.mark.parametrize(("family", "point", "log_density", "slopes"), EDGES)
def test_edges(family, point, log_density, slopes):
    row = ROW_OF[family]
    expression, at = traced(row)[0].log_density(X), columns(row, [point])
    assert allowed(row, [point]).all()
    assert at_points(expression, at)[0] == pytest.approx(log_density, abs=1e-13)
    for position, slope in slopes.items():
        assert slope_at_points(expression, at, list(at)[position])[0] == pytest.approx(slope, abs=1e-13)


@proper_rows
def test_support(row):
    distribution = traced(row)[0]
    interval = distribution.span() if row.family is real.VonMises else distribution.support()
    for arguments in row.usual:
        ends = [at_points(end, columns(row, [(0, *arguments)]))[0] for end in (interval.lower, interval.upper)]
        theirs = row.scipy(*arguments)
        assert ends == pytest.approx(arguments[0] + np.array([-np.pi, np.pi]) if not row.tails else theirs.support())


@rows_with_tails
def test_tails_outside_the_support(row):
    distribution, arguments = traced(row)[0], row.usual[0]
    lower, upper = row.scipy(*arguments).support()
    places = [-np.inf, lower - 1, lower if row.family.kind == "real" else lower - 0.5, upper, upper + 1, np.inf]
    at = columns(row, [(x, *arguments) for x in places])
    assert at_points(distribution.log_cdf(X), at).tolist() == [-np.inf] * 3 + [0] * 3
    assert at_points(distribution.log_survival(X), at).tolist() == [0] * 3 + [-np.inf] * 3


@pytest.mark.parametrize(
    ("family", "point", "below"),
    [
        (discrete.Poisson, (2, 0), 0),
        (discrete.NegativeBinomial, (2, 0, 3), 0),
        (discrete.Binomial, (2, 5, 0), 0),
        (discrete.Binomial, (2, 5, 1), -np.inf),
        (discrete.Geometric, (2, 1), 0),
        (categorical.Categorical, (1, (0, 0, 1)), -np.inf),
        (categorical.CategoricalByLogit, (1, (0, 0, -np.inf)), 0),
    ],
)
def test_tails_that_are_certain(family, point, below):
    (distribution, symbols), at = traced(ROW_OF[family]), columns(ROW_OF[family], [point])
    certain, impossible = (distribution.log_cdf(X), distribution.log_survival(X))[:: 1 if below == 0 else -1]
    assert (at_points(certain, at)[0], at_points(impossible, at)[0]) == (0, -np.inf)
    assert all(np.isfinite(slope_at_points(certain, at, symbol)) for symbol in symbols if symbols[symbol])


def test_a_discrete_tail_steps_at_whole_numbers():
    row = ROW_OF[discrete.Poisson]
    found = at_points(traced(row)[0].log_cdf(X), columns(row, [(2.7, 3.5)]))
    assert found == pytest.approx(stats.poisson(3.5).logcdf(2))


@every_row
def test_domains_let_the_rows_in_and_keep_nan_out(row):
    assert allowed(row, usual_points(row) + row.extreme).all()
    arguments = row.usual[0]
    for spoilt, value in enumerate(arguments):
        nan = (np.nan, *value[1:]) if isinstance(value, tuple) else np.nan
        assert not allowed(row, [(0, *arguments[:spoilt], nan, *arguments[spoilt + 1 :])]).any()


@pytest.mark.parametrize(
    ("family", "arguments"),
    [
        (real.Normal, (0, 0)),
        (real.Uniform, (1, 1)),
        (real.Flat, (2, 1)),
        (discrete.Geometric, (0,)),
        (categorical.Categorical, ((0.5, 0.4, 0.2),)),
        (categorical.Categorical, ((-0.1, 0.5, 0.6),)),
        (categorical.CategoricalByLogit, ((-np.inf,) * 3,)),
        (categorical.CategoricalByLogit, ((np.inf, 0, 0),)),
        (discrete.Hypergeometric, (10, 11, 2)),
        (discrete.Hypergeometric, (10, 2, 11)),
        (discrete.DiscreteUniform, (3, 2)),
        (categorical.OrderedLogistic, (0, (1, 3, 2))),
    ],
)
def test_bad_arguments_are_outside_the_domain(family, arguments):
    assert not allowed(ROW_OF[family], [(0, *arguments)]).any()


@proper_rows
def test_sampler(row):
    for arguments in row.usual:
        found, theirs = draws(row, arguments), row.scipy(*arguments)
        cuts = np.unique(theirs.ppf([0.002, *np.linspace(0.05, 0.95, 10), 0.998]))
        cuts = cuts[theirs.cdf(cuts) < 1 - 1e-9]
        counts = np.bincount(np.searchsorted(cuts, found), minlength=len(cuts) + 1)
        assert stats.chisquare(counts, len(found) * np.diff([0, *theirs.cdf(cuts), 1])).pvalue > 1e-4, arguments
        span, at = traced(row)[0].span(), columns(row, [(0, *arguments)])
        assert at_points(span.lower, at)[0] <= found.min() and found.max() <= at_points(span.upper, at)[0]
        assert row.family.kind == "real" or (found == np.floor(found)).all()


@pytest.mark.parametrize(
    ("family", "arguments"),
    [
        (positive.Gamma, (1e-3, 1e-3)),
        (positive.InverseGamma, (1e-3, 1e-3)),
        (positive.LogNormal, (0, 1000)),
        (positive.Weibull, (1e-3, 1)),
        (positive.Pareto, (1, 1e-3)),
        (real.Beta, (1e-3, 1e-3)),
        (real.StudentT, (6e16, 0, 1)),
        (real.VonMises, (1, 0)),
        (discrete.Binomial, (0, 0.5)),
        (discrete.Binomial, (5, 1)),
        (categorical.Categorical, ((0, 1, 0),)),
        (categorical.CategoricalByLogit, ((-np.inf, 900, 901),)),
        (discrete.NegativeBinomial, (0, 3)),
        (discrete.NegativeBinomial, (5, 6e16)),
        (discrete.BetaBinomial, (5, 1e-3, 1e-3)),
        (discrete.Geometric, (1,)),
        (discrete.Hypergeometric, (0, 0, 0)),
    ],
)
def test_draws_at_the_edges_have_a_density(family, arguments):
    row = ROW_OF[family]
    at = columns(row, [(x, *arguments) for x in draws(row, arguments, 500)])
    assert np.isfinite(at_points(traced(row)[0].log_density(X), at)).all()


def test_a_rate_too_large_to_draw_from_is_an_error():
    with pytest.raises(ModelError, match="too large to draw from"):
        draws(ROW_OF[discrete.Poisson], (1e19,), 1)
