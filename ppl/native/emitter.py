"""Expressions as LLVM instructions.

One loop of a nest may run in vector form: its symbol then stands for several passes at once, one in each lane, and a
mask says which lanes count. What does not depend on that symbol stays scalar.
"""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from ppl.ir.expressions import Apply, Const, Expr, Primitive, Read, Reduce, Require, Select, Symbol, fresh
from ppl.ir.rewriting import linear_terms
from ppl.ir.statements import Check, For
from ppl.library.functions import LIBM
from ppl.native import primitives
from ppl.native.addresses import Address
from ppl.native.records import record
from ppl.native.storage import Location, Storage
from ppl.native.text import (
    ALL_LANES,
    ATTRIBUTES,
    LANE_NUMBERS,
    LANES,
    VECTOR,
    Function,
    Lines,
    Value,
    integer,
    real,
)
from ppl.native.vectors import suits_vectors

FITS_IN_CACHE, FETCH_AHEAD = 2**17, 96  # in doubles
MOST_REMEMBERED = 8  # branches that computed one value
MOST_INLINED = 128 * LIBM  # the cost of all copies of one primitive. Later ones are calls, or compiling takes minutes


@dataclass
class VectorLoop:
    symbol: Symbol
    before: Lines
    varying: set[Symbol] = field(default_factory=set)
    totals: dict[Read | str, Value] = field(default_factory=dict)  # sums that are kept lane by lane until it ends
    private: dict[str, Location] = field(default_factory=dict)  # arrays with a vector in place of each element


@dataclass(frozen=True)
class _InBranch:
    """A value that a later branch with these conditions can use. A derivative repeats its value's branches."""

    value: Value
    conditions: frozenset[Value]
    end: Lines  # of the branch that computed it


class Emitter:
    def __init__(self, code: Function, storage: Storage) -> None:
        self.code, self.storage = code, storage
        self.addresses: dict[str, int] = {}  # of the foreign functions that the code calls
        self.bound: dict[Symbol, Value] = {}
        self.vector: VectorLoop | None = None
        self.mask = ALL_LANES  # at least one lane is always on
        self._computed: ChainMap[Expr, Value] = ChainMap()
        self._in_branches: ChainMap[Expr, tuple[_InBranch, ...]] = ChainMap()
        self._conditions: frozenset[Value] = frozenset()  # of the open branches, each by its origin
        self._origins: dict[Value, Value] = {}  # of values that were recalled, or turned into truths
        self._resting_on: defaultdict[str | Symbol, list[Expr]] = defaultdict(list)
        self._inlined: Counter[Primitive] = Counter()

    def number(self, node: Expr) -> Value:
        return primitives.number(self.code, self.value(node))

    def truth(self, node: Expr) -> Value:
        truth = primitives.truth(self.code, value := self.value(node))
        self._origins[truth] = self._origins.get(value, value)
        return truth

    def value(self, node: Expr) -> Value:
        if node not in self._computed:
            self._computed[node] = self._recalled(node) or self._compute(node)
            for source in node.arrays | node.symbols:
                self._resting_on[source].append(node)
        return self._computed[node]

    def forget(self, changed: Iterable[str | Symbol]) -> None:
        """The values that rest on these arrays or symbols."""
        for node in [node for source in changed for node in self._resting_on.pop(source, ())]:
            for computed in self._computed.maps:
                computed.pop(node, None)
            for remembered in self._in_branches.maps:
                remembered.pop(node, None)

    @contextmanager
    def block(self) -> Iterator[None]:
        """Code that may not run, so what it computes is not known after it."""
        outer = self._computed, self._in_branches
        self._computed, self._in_branches = self._computed.new_child(), self._in_branches.new_child()
        yield
        self._computed, self._in_branches = outer

    @contextmanager
    def binding(self, symbol: Symbol, value: Value) -> Iterator[None]:
        outer, self.bound = self.bound, self.bound | {symbol: value}
        if self.vector and value.is_vector:
            self.vector.varying.add(symbol)
        self.forget([symbol])
        with self.block():
            yield
        self.bound = outer

    @contextmanager
    def when(self, condition: Value, rarely: bool = False) -> Iterator[None]:
        outer, own = (self.mask, self._conditions), frozenset([self._origins.get(condition, condition)])
        self._conditions |= own
        if condition.is_vector:
            self.mask = condition = self.code.binary("and", condition, self.mask)
        with self.code.when(self.code.any(condition), rarely), self.block():
            yield
            computed, deeper, end = self._computed.maps[0], self._in_branches.maps[0], self.code.gap()
        self.mask, self._conditions = outer
        found = [(node, _InBranch(value, own, end)) for node, value in computed.items()]
        found += [(node, replace(each, conditions=each.conditions | own)) for node in deeper for each in deeper[node]]
        latest = self._in_branches.maps[0]
        for node, each in found:
            latest[node] = (each, *latest.get(node, ())[: MOST_REMEMBERED - 1])

    def loop(self, loop: For, body: Callable[[], None]) -> None:
        start, stop = self.whole(loop.start), self.whole(loop.stop)
        with self.code.counting(start, stop) as position, self.binding(loop.symbol, position):
            body()

    def vector_loop(self, loop: For, body: Callable[[], None]) -> VectorLoop:
        """Whole vectors, and then what is left under a mask."""
        code, start, stop, passes = self.code, self.whole(loop.start), self.whole(loop.stop), loop.passes
        vector = self.vector = VectorLoop(loop.symbol, code.gap(), {loop.symbol})
        left = code.binary("srem", code.binary("sub", stop, start), integer(LANES))
        last = code.binary("sub", stop, left)
        if passes is None or passes >= LANES:
            with code.counting(start, last, LANES) as position, self.binding(loop.symbol, position):
                body()
        if passes is None or passes % LANES:
            with self.when(code.binary("icmp slt", LANE_NUMBERS, left)), self.binding(loop.symbol, last):
                body()
        self.vector = None
        return vector

    def side_by_side(self, loop: For, private: Iterable[str], body: Callable[[], None]) -> VectorLoop:
        """All under a mask, so that a long body is compiled once."""
        code, start, stop = self.code, self.whole(loop.start), self.whole(loop.stop)
        copies = {array: self.storage.for_each_lane(array) for array in sorted(private)}
        vector = self.vector = VectorLoop(loop.symbol, code.gap(), {loop.symbol}, private=copies)
        with code.counting(start, stop, LANES) as position, self.binding(loop.symbol, position):
            left = code.binary("sub", stop, position)
            with self.when(code.binary("icmp slt", LANE_NUMBERS, left)):
                body()
        self.vector = None
        return vector

    def masked(self, value: Value, otherwise: Value) -> Value:
        return value if self.mask is ALL_LANES else self.code.select(self.mask, value, otherwise)

    def whole(self, node: Expr) -> Value:
        """A value that is the same in every lane, as an integer."""
        terms, constant = linear_terms(node)
        if (
            not all(self._is_counter(term) and weight % 1 == 0 for term, weight in terms.items())
            or not abs(constant) <= 2**53
        ):
            return self.code.call("i64", "llvm.fptosi.sat.i64.f64", self.number(node))
        total = integer(constant)
        for term, weight in terms.items():
            total = self.code.add_multiple(total, self.bound[term], weight)  # type: ignore[index]
        return total

    def address(self, read: Read) -> Address:
        symbol = self.vector.symbol if self.vector else None
        forms = [linear_terms(position) for position in read.index]
        along = next((axis for axis, (terms, _) in enumerate(forms) if symbol in terms), None)
        private = self.vector.private.get(read.array) if self.vector else None
        location = private or self.storage.locate(read.array, along)
        first = sum(stride * constant for stride, (_, constant) in zip(location.strides, forms, strict=True))
        offset = integer(first if abs(first) <= 2**53 else 0)  # a check or an empty loop keeps the run from such a read
        step, scattered = 1 if private else 0, None
        for stride, (terms, _) in zip(location.strides, forms, strict=True):
            for term, weight in terms.items():
                if isinstance(term, Symbol) and self._is_counter(term):
                    step += int(stride * weight) if term is symbol else 0
                    position = self.bound[term]
                else:
                    position = self.code.convert("fptosi", self.number(term), "i64")
                if position.is_vector:
                    scattered = self.code.add_multiple(scattered or integer(0), position, stride * weight)
                else:
                    offset = self.code.add_multiple(offset, position, stride * weight)
        base = self.code.offset(location.pointer, offset)
        # A matrix has more columns than the processor follows by itself.
        if step == 1 and location.size > FITS_IN_CACHE:
            hints = (Value("i32", each) for each in ("0", "3", "1"))  # to read, to keep, data
            self.code.call("void", "llvm.prefetch.p0", self.code.offset(base, integer(FETCH_AHEAD)), *hints)
        return Address(self.code, self.mask, base, offset, step, scattered, is_whole=bool(private) and step == 1)

    def _recalled(self, node: Expr) -> Value | None:
        earlier = (each for known in self._in_branches.maps for each in known.get(node, ()))
        found = next((each for each in earlier if each.conditions <= self._conditions), None)
        if found is None or not node.children:
            return None
        slot = self.code.slot(found.value.type)
        with self.code.into(found.end):
            self.code.store(found.value, slot)
        value = self.code.load(found.value.type, slot)
        self._origins[value] = self._origins.get(found.value, found.value)
        return value

    def _is_counter(self, node: Expr) -> bool:
        return isinstance(node, Symbol) and self.bound[node].type == "i64"

    def _type_of(self, node: Expr) -> str:
        vector = self.vector
        varies = vector and not (node.symbols.isdisjoint(vector.varying) and node.arrays.isdisjoint(vector.private))
        return VECTOR if varies else "double"

    def _as_type(self, type: str, value: Value) -> Value:
        return self.code.widened(value) if type == VECTOR else value

    def _compute(self, node: Expr) -> Value:
        code = self.code
        match node:
            case Const(value):
                return real(value)
            case Symbol() if self.vector and node is self.vector.symbol:
                return primitives.number(code, code.binary("add", self.bound[node], LANE_NUMBERS))
            case Symbol():
                return primitives.number(code, self.bound[node])
            case Read():
                return self.address(node).load()
            case Apply(primitive, arguments):
                values = [self.value(argument) for argument in arguments]
                self._inlined[primitive] += primitive.cost
                if primitive.cost >= LIBM and self._inlined[primitive] > MOST_INLINED:
                    return self._called(primitive, [primitives.number(code, each) for each in values])
                if primitive.formula:
                    return self.value(primitive.formula(*arguments))
                return primitives.apply(code, primitive, values, self.addresses)
            case Select():
                return self._select(node)
            case Require():
                self._check(node)
                return self.value(node.value)
            case Reduce("sum"):
                return self._sum(node)
            case Reduce():
                return self._best(node)
        raise TypeError(f"{type(node).__name__} has no value")

    def _called(self, primitive: Primitive, values: list[Value]) -> Value:
        """Having no effects, it can run in the lanes that are off too."""
        values = self.code.matched(*values)
        type, declarations = values[0].type, self.code.declarations
        if (name := f'"{primitive.name} of {type}"') not in declarations:
            bound = {fresh("x"): Value(type, f"%x{number}") for number in range(len(values))}
            header = f"internal {type} @{name}({', '.join(map(str, bound.values()))}) noinline {ATTRIBUTES}"
            inner = Emitter(Function(header, declarations), self.storage)
            inner.addresses, inner.bound = self.addresses, bound
            inner.vector = VectorLoop(fresh("lane"), [], set(bound)) if type == VECTOR else None
            inner.code.do(f"ret {inner._as_type(type, inner.number(primitive(*bound)))}")
            declarations[name] = inner.code.text()
        return self.code.call(type, name, *values)

    def _select(self, node: Select) -> Value:
        code, condition = self.code, self.truth(node.condition)
        if self._is_harmless(node.then) and self._is_harmless(node.otherwise):
            return code.select(condition, self.number(node.then), self.number(node.otherwise))
        type = self._type_of(node)
        result = code.slot(type)
        code.store(Value(type, "zeroinitializer"), result)
        for branch, taken in (node.then, condition), (node.otherwise, self.truth(~node.condition)):
            with self.when(taken):
                value = self._as_type(type, self.number(branch))
                code.store(code.select(taken, value, code.load(type, result)) if taken.is_vector else value, result)
        return code.load(type, result)

    def _is_harmless(self, root: Expr, budget: int = 6) -> bool:
        """Whether it is cheap to compute, and safe, even if it is not wanted."""
        if root in self._computed or isinstance(root, Const | Symbol):
            return True
        is_cheap = isinstance(root, Select) or (isinstance(root, Apply) and root.primitive.cost == 1)
        return is_cheap and budget > 0 and all(self._is_harmless(child, budget - 1) for child in root.children)

    def _check(self, node: Require) -> None:
        with self.when(self.truth(~node.condition), rarely=True):
            shown = list(map(self.number, node.shown))
            record(self.code, self.storage.record_at(node.fault, len(shown)), shown, self.mask)
            self.code.leave(Value("i32", "-1" if node.fault.fatal else "1"))

    def _sum(self, node: Reduce) -> Value:
        code, loop = self.code, For(node.symbol, node.start, node.stop)
        in_lanes = not self.vector and suits_vectors(loop, [Check(node.body)])
        type = VECTOR if in_lanes else self._type_of(node)
        total = code.slot(type)
        code.store(Value(type, "zeroinitializer"), total)

        def add() -> None:
            term = self._as_type(type, self.number(node.body))
            term = self.masked(term, real(0)) if in_lanes else term
            code.store(code.binary("fadd contract", code.load(type, total), term), total)

        (self.vector_loop if in_lanes else self.loop)(loop, add)
        return code.sum_of_lanes(code.load(type, total)) if in_lanes else code.load(type, total)

    def _best(self, node: Reduce) -> Value:
        code, type = self.code, self._type_of(node)
        peak, position = code.slot(type), code.slot(type)
        code.store(self._as_type(type, real(float("-inf"))), peak)
        code.store(self._as_type(type, self.number(node.start)), position)

        def compare() -> None:
            value, best = self.number(node.body), code.load(type, peak)
            # A NaN wins, so that it is not lost.
            wins = code.binary("and", code.binary("fcmp ugt", value, best), code.binary("fcmp ord", best, best))
            code.store(code.select(wins, value, best), peak)
            code.store(code.select(wins, self.number(node.symbol), code.load(type, position)), position)

        self.loop(For(node.symbol, node.start, node.stop), compare)
        return code.load(type, peak if node.operation == "peak" else position)
