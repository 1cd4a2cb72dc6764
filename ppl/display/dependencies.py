"""What depends on what in a program, and over which dimensions. It reads the text, so it needs no data."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ppl.ir.model import Variable
from ppl.syntax import nodes
from ppl.syntax.walk import walk

Role = Literal["input", "observed", "unknown", "derived", "condition"]
Step = tuple[str, int]  # a loop's variable, and what is added to it
Use = tuple[str, frozenset[Step]]  # a vertex, and where along the loops it is read


@dataclass
class Vertex:
    name: str
    role: Role
    plates: tuple[str, ...]
    laws: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Edge:
    parent: str
    child: str
    lag: str | None = None  # such as `t−1`, where the parent belongs to another pass of a loop


@dataclass(frozen=True)
class _Scope:
    names: dict[str, frozenset[Use]]  # what each name in sight stands for
    loops: Mapping[str, str]  # a loop's variable -> its plate
    conditions: frozenset[Use]


def dependencies(main: nodes.Module, variables: Mapping[str, Variable]) -> tuple[dict[str, Vertex], list[Edge]]:
    """Where the checker's `variables` are at hand, they give the plates of whole-array statements too."""
    reader = _Reader(main, variables)
    reader.read(main.body, _Scope({}, {}, frozenset()))
    linked = {name for edge in reader.edges for name in (edge.parent, edge.child)}
    vertices = {key: each for key, each in reader.vertices.items() if key in linked or each.role != "input"}
    return vertices, list(reader.edges)


class _Reader:
    def __init__(self, main: nodes.Module, variables: Mapping[str, Variable]) -> None:
        self.vertices: dict[str, Vertex] = {}
        self.edges: dict[Edge, None] = {}
        self._variables = variables
        self._by_place = {each.place: each for each in variables.values() if each.role == "unknown"}
        self._sizes = {node.name.name for node in main.body if isinstance(node, nodes.Dim)}
        for node in main.body:
            if isinstance(node, nodes.Data):
                self._sizes.update(axis.name for axis in node.type.axes if isinstance(axis, nodes.Name))
                self._sizes.add(node.type.element.name if node.type.axes else node.name.name)

    def read(self, body: Iterable[nodes.Statement], scope: _Scope) -> None:
        for node in body:
            match node:
                case nodes.Data(_, name, declared):
                    axes = [each.name if isinstance(each, nodes.Name) else str(each.value) for each in declared.axes]
                    self.vertices[name.name] = Vertex(name.name, "input", tuple(axes))
                case nodes.DerivedData(_, name, value):
                    self._add(name.name, "input", self._plates(self._variables.get(name.name), []))
                    self._link(self._uses(value, scope), name.name, frozenset())
                case nodes.Assign(_, target, value) if scope.loops and not target.indices:
                    # A name for one pass is no array of the model, so its parents take its place.
                    earlier = scope.names.get(target.name.name, frozenset())
                    scope.names[target.name.name] = earlier | self._uses(value, scope) | scope.conditions
                case nodes.Assign(_, target, value):
                    self._define(target, value, "derived", scope)
                case nodes.Draw(_, target, value):
                    self._define(target, value, "unknown", scope)
                case nodes.Observe(place, value) | nodes.Factor(place, value):
                    word = "observe" if isinstance(node, nodes.Observe) else "factor"
                    self.vertices[str(place)] = Vertex(word, "condition", (*scope.loops.values(),))
                    self.vertices[str(place)].laws.append(f"line {place.line}")
                    self._link(self._uses(value, scope) | scope.conditions, str(place), _here(scope))
                case nodes.If(_, condition, then, otherwise):
                    inner = replace(scope, conditions=scope.conditions | self._uses(condition, scope))
                    self.read([*then, *otherwise], inner)
                case nodes.For(_, variable, over, inside):
                    plate = self._plate_of(over)
                    bounds = {use for use in self._uses(over, scope) if use[0] != plate}
                    names = {**scope.names, variable.name: frozenset()}
                    self.read(inside, _Scope(names, {**scope.loops, variable.name: plate}, scope.conditions | bounds))

    def _define(self, target: nodes.Target, value: nodes.Expression, role: Role, scope: _Scope) -> None:
        name = key = target.name.name
        uses = self._uses(value, scope) | scope.conditions
        steps, variable = _steps(target.indices, scope), self._variables.get(name)
        written = [self._plate_at(index, scope) for index in target.indices]
        if scope.loops and not target.indices:  # a new unknown in each pass. Another loop may use its name again
            key = next(iter(scope.names.get(name, ())), (str(target.place),))[0]
            steps, variable = _here(scope), self._by_place.get(target.name.place)
            written = list(scope.loops.values())
            scope.names[name] = frozenset([(key, steps)])
        vertex = self._add(key, role, self._plates(variable, written))
        vertex.name = name
        if role == "unknown":
            vertex.role = "observed" if vertex.role in ("input", "observed") else role
            if isinstance(value, nodes.Call) and value.function.name not in vertex.laws:
                vertex.laws.append(value.function.name)
        self._link(uses.union(*(self._uses(index, scope) for index in target.indices)), key, steps)

    def _add(self, key: str, role: Role, plates: tuple[str, ...]) -> Vertex:
        vertex = self.vertices.setdefault(key, Vertex(key, role, plates))
        # `x[0] = 0` comes before the loop that tells what the axis runs over.
        vertex.plates = max(vertex.plates, plates, key=lambda each: sum(not plate.isdigit() for plate in each))
        return vertex

    def _link(self, uses: Iterable[Use], child: str, steps: frozenset[Step]) -> None:
        own = dict(steps)
        for parent, read in sorted(uses, key=lambda use: (use[0], sorted(use[1]))):
            gaps = [f"{loop}{at - own[loop]:+}" for loop, at in sorted(read) if own.get(loop, at) != at]
            lag = ", ".join(gaps).replace("-", "−") if gaps or parent == child else None
            self.edges[Edge(parent, child, lag)] = None

    def _uses(self, root: nodes.Node, scope: _Scope) -> frozenset[Use]:
        return frozenset(self._each_use(list(walk(root)), scope))

    def _each_use(self, parts: list[nodes.Node], scope: _Scope) -> Iterator[Use]:
        words = {each.function for each in parts if isinstance(each, nodes.Call)}
        words |= {each.name for each in parts if isinstance(each, nodes.Keyword)}
        bound = {each.variable.name for each in parts if isinstance(each, nodes.Comprehension)}
        indices = {each.array: each.indices for each in parts if isinstance(each, nodes.Subscript)}
        for node in parts:
            if isinstance(node, nodes.Name) and node not in words and node.name not in bound:
                if node.name in scope.names:
                    yield from scope.names[node.name]
                elif node.name in self.vertices:
                    yield node.name, _steps(indices.get(node, ()), scope)

    def _plates(self, variable: Variable | None, written: list[str]) -> tuple[str, ...]:
        if variable is None:
            return tuple(filter(None, written))
        axes = zip(variable.dimensions, [*written, *[""] * len(variable.shape)], variable.shape, strict=False)
        return tuple(filter(None, (name or plate or str(size or "") for name, plate, size in axes)))

    def _plate_at(self, index: nodes.Node, scope: _Scope) -> str:
        if isinstance(index, nodes.Name) and index.name in self._sizes - scope.loops.keys() - self.vertices.keys():
            return index.name
        names = (each.name for each in walk(index) if isinstance(each, nodes.Name))
        return next((scope.loops[name] for name in names if name in scope.loops), "")

    def _plate_of(self, over: nodes.Expression) -> str:
        """The dimension or the count that a loop runs to."""
        ends = over.arguments[1::-1] if isinstance(over, nodes.Call) and over.arguments else (over,)
        names = [each.name for end in ends for each in walk(end) if isinstance(each, nodes.Name)]
        return next((name for name in names if name in self._sizes), ends[0].place.text)


def _here(scope: _Scope) -> frozenset[Step]:
    return frozenset((loop, 0) for loop in scope.loops)


def _steps(indices: Iterable[nodes.Node], scope: _Scope) -> frozenset[Step]:
    steps = []
    for index in indices:
        match index:
            case nodes.Name(_, name):
                steps.append((name, 0))
            case nodes.Binary(_, "+" | "-" as sign, nodes.Name(_, name), nodes.Literal(_, int(gap))):
                steps.append((name, gap if sign == "+" else -gap))
            case nodes.Binary(_, "+", nodes.Literal(_, int(gap)), nodes.Name(_, name)):
                steps.append((name, gap))
    return frozenset(step for step in steps if step[0] in scope.loops)
