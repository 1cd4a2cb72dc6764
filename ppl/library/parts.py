"""Building a draw out of scalar ones, which are then both its sampler and its unconstrained coordinates."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ppl.errors import Place
from ppl.ir.expressions import ONE, ZERO, Expr, Law, Read, equal, fresh, select
from ppl.ir.names import ROOT, part_name
from ppl.ir.statements import Draw, Equation, For, Let, Scope, When
from ppl.library.functions import maximum, sqrt, total

if TYPE_CHECKING:
    from ppl.library.distribution import Distribution

Element = Callable[..., Read]  # a position in one draw -> that element


class Parts:
    """Records the equations of one draw. Each part is a hidden array in the shape of the draw, named `x@stem`."""

    def __init__(
        self,
        own: Element,
        given: Callable[..., Expr],
        shape: Sequence[Expr],
        place: Place,
        scopes: tuple[Scope, ...],
        one_to_one: bool = False,
    ) -> None:
        self.own, self.equations = own, list[Equation]()
        self.given = given  # the data at a position, where only some are observed; otherwise NaN
        self._shape, self._place, self._scopes = shape, place, scopes
        self._one_to_one = one_to_one

    def hidden(self, stem: str) -> Element:
        return lambda *at: Read(part_name(self.own(*at).array, stem), self.own(*at).index)

    def define(
        self, target: Element, value: Callable[..., "Expr | Distribution"], where: Callable[..., Expr] | None = None
    ) -> Element:
        """Each element, or those `where` a condition on the position holds, is that value or is drawn from it."""
        loops = tuple(For(fresh("k"), ZERO, size) for size in self._shape)
        at = [loop.symbol for loop in loops]
        made, condition = value(*at), where(*at) if where else ONE
        if not isinstance(made, Expr):
            arguments = tuple(getattr(made, each.name) for each in made.parameters)
            made = Law(type(made), arguments, (self._place,) * (1 + len(arguments)))
        action = Draw(target(*at), made) if isinstance(made, Law) else Let(target(*at), made)
        guards = [When(condition)] * (condition is not ONE)
        self.equations.append(Equation((*self._scopes, *loops, *guards), action, self._place))
        return target

    def part(
        self, stem: str, value: Callable[..., "Expr | Distribution"], where: Callable[..., Expr] | None = None
    ) -> Element:
        return self.define(self.hidden(stem), value, where)

    def auxiliary(self, stem: str, law: "Distribution", held: Expr) -> Expr:
        """One draw that a vector is mixed over. The other parts reach every value with it `held`."""
        return held if self._one_to_one else self.part(stem, lambda _: law, where=lambda k: equal(k, 0))(ZERO)

    def sum_before(self, stem: str, term: Callable[[Expr], Expr]) -> Element:
        """Along a vector, the sum of the terms before each position."""
        sums = self.hidden(stem)
        return self.define(sums, lambda k: select(k > 0, sums(before(k)) + term(before(k)), 0))

    def sum_after(self, stem: str, term: Callable[[Expr], Expr]) -> Element:
        last = self._shape[0] - 1
        sums = self.sum_before(stem, lambda k: term(last - k))
        return lambda k: sums(last - k)

    def cholesky(self, checked: Callable[[Expr, Expr], Expr]) -> Element:
        """The lower triangle of the factor of the draw's own matrix. `checked` demands that a pivot be positive."""
        root = self.hidden(ROOT)

        def entry(i: Expr, j: Expr) -> Expr:
            rest = self.own(i, j) - total(j, lambda k: root(i, k) * root(j, k))
            return select(j < i, rest / root(j, j), sqrt(checked(rest > 0, rest)))

        return self.define(root, entry, where=lambda i, j: j <= i)


def before(position: Expr) -> Expr:
    """Vector code reads in both branches of a `select`, so the position is kept in range."""
    return maximum(position - 1, 0)
