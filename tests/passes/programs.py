"""Random programs, each written twice: in PML, and as plain Python that adds up its log-joint.

In the templates, `«e for i in r»` is a comprehension and `{` opens a block.
"""

import re
from contextlib import contextmanager

import numpy as np

SIZES = 1, 3, 4, 8, 9, 17, 40
PRELUDE = """\
data x: real[N]
data w: real[M]
data X: real[N, M]
data pick: int[N]
data flag: bool[N]
data g: G[N]
fn kinked(a, b) {
  if a > 0.31 { return log(a) * b }
  c = a * b
  if c < -0.23 { return sqrt(-c) }
  return c + a
}
"""


class Program:
    def __init__(self, random):
        self.random, self.rng = random, np.random.default_rng(random.randrange(2**32))
        n, m = random.choice(SIZES), random.choice(SIZES[:5] if random.random() < 0.9 else SIZES[:6])
        groups = np.unique(self.rng.integers(random.choice(SIZES), size=n), return_inverse=True)[1]
        self.sizes = {"N": n, "M": m, "G": int(groups.max()) + 1}
        self.data = {"x": self.rng.normal(size=n), "w": self.rng.normal(size=m), "X": self.rng.normal(size=(n, m))}
        self.data |= {"pick": self.rng.integers(m, size=n), "flag": self.rng.random(n) < 0.5, "g": groups}
        self.arrays = {"x": ("N",), "w": ("M",), "X": ("N", "M")}  # those that may be read by now
        self.shapes, self.loops, self.locals = {}, {}, []
        self.declarations, self.lines, self.depth, self.count = [], [], 0, 0
        for axes in (), ("N",), (random.choice("MG"),):
            self.unknown(axes, depth=random.choice([0, 0, 1]))
        for _ in range(random.randint(1, 3)):
            random.choice(STATEMENTS)(self)
        self.observation()

    @property
    def pml(self):
        body = "\n".join(self.declarations + self.lines)
        return PRELUDE + body.replace("«", "[").replace("»", "]") + "\n"

    @property
    def python(self):
        text = "\n".join(line for line in self.lines if line.strip() != "}")
        text = re.sub(
            r"(\w+)(?:\[(.*)\])? ~ (.*)", lambda m: f"{m[1]} = draw({m[1]!r}, at[{m[2] or '...'}], {m[3]})", text
        )
        text = re.sub(r"factor (.*)", r"factor(\1)", text).replace(" {", ":")
        return text.replace("«", "array([").replace("»", "])")

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def new(self, stem, axes):
        name = self.name(stem)
        self.shapes[name] = tuple(self.sizes[axis] for axis in axes)
        return name

    def emit(self, line):
        self.lines.append("  " * self.depth + line)

    @contextmanager
    def block(self, head, loops=None):
        outer = self.loops, self.locals
        self.emit(head + " {")
        self.loops, self.locals, self.depth = self.loops | (loops or {}), [*self.locals], self.depth + 1
        yield
        (self.loops, self.locals), self.depth = outer, self.depth - 1
        self.emit("}")

    @contextmanager
    def over(self, name, axes):
        """Loops over these axes, and gives that array's element."""
        if not axes:
            yield name
            return
        i = self.name("i")
        with self.block(f"for {i} in range({axes[0]})", {i: axes[0]}), self.over(name, axes[1:]) as inner:
            yield f"{name}[{i}{', ' + inner[len(name) + 1 :] if axes[1:] else ']'}"

    def axes(self):
        return self.random.choice([(), ("N",), ("N",), ("N",), ("M",), ("G",), ("N", "M"), ("M", "M")])

    # Expressions

    def position(self, axis):
        options = []
        for i, along in self.loops.items():
            options += [i] * 5 + [f"{axis} - 1 - {i}", f"{i} // 2", f"max({i} - 1, 0)"] if along == axis else []
            options += [f"{i} % {axis}"]
            options += [{"M": f"pick[{i}]", "G": f"g[{i}]", "N": i}[axis]] * 4 if along == "N" else []
        return self.random.choice([*options, str(self.random.randrange(self.sizes[axis]))])

    def element(self):
        name = self.random.choice([*self.arrays, *list(self.arrays)[-3:], *self.locals * 2])
        axes = self.arrays.get(name, ())
        return f"{name}[{', '.join(map(self.position, axes))}]" if axes else name

    def on_data(self):
        i, along = self.random.choice([*self.loops.items(), ("0", "N")])
        return self.random.choice(
            [f"flag[{self.position('N')}]", f"x[{self.position('N')}] > 0", f"{i} % 3 == 1", f"{i} < {along} // 2"]
        )

    def condition(self, depth):
        one, other = f"{self.scalar(depth)} > 0.137", self.on_data()
        return self.random.choice([one, one, other, other, f"({one} and not {other})", f"({other} or {one})"])

    def scalar(self, depth):
        if depth <= 0:
            return self.element()
        choice, axis = self.random.choice, self.random.choice("NMG")

        def a():
            return self.scalar(depth - choice([1, 1, 2]))

        def v():
            return self.vector(axis, depth - 1)

        def partial_sum():
            i, along = choice([*self.loops.items(), ("0", axis)])
            return f"sum({self.vector(along, 0)}[{choice([f':{i}', f'{i}:', f':{i} + 1'])}]) / {along}"

        def neighbour():
            i, along = choice([*self.loops.items(), ("0", axis)])
            return f"({self.vector(along, 0)}[{i} - 1] if {i} > 0 else {a()})"

        return choice(
            [
                lambda: f"({a()} {choice('+-*')} {a()})",
                lambda: f"({a()} {choice('+-*')} {a()})",
                lambda: f"({a()} / (1.5 + sin({a()})))",
                lambda: f"{choice(['tanh', 'sin', 'sigmoid', 'softplus', 'abs', 'erf'])}({a()})",
                lambda: choice(["exp(cos({}))", "log1p({} ** 2)", "log(sigmoid({}))", "(0.7 * {})"]).format(a()),
                lambda: f"{choice(['min', 'max', 'kinked', 'kinked'])}({a()}, {a()})",
                lambda: f"({a()} if {self.condition(depth - 1)} else {a()})",
                lambda: "(log({0}) if {0} > 0.137 else sqrt(0.5 - {0}))".format(a()),
                lambda: f"{choice(['mean', 'max', 'min', 'logsumexp'])}({v()})",
                lambda: f"({v()} @ {v()} / {axis})",
                lambda: f"{v()}[{self.position(axis)}]",
                lambda: f"({partial_sum()})",
                neighbour,
            ]
        )()

    def comprehension(self, axis, make):
        k, outer = self.name("k"), self.loops
        self.loops = outer | {k: axis}
        text = f"«{make()} for {k} in range({axis})»"
        self.loops = outer
        return text

    def vector(self, axis, depth):
        choice, other = self.random.choice, self.random.choice("NM")
        if depth <= 0:
            options = [name for name, axes in self.arrays.items() if axes == (axis,)]
            options += [
                f"{name}[{self.position(axes[0])}]" for name, axes in self.arrays.items() if axes[1:] == (axis,)
            ]
            options += [f"X[:, {self.position('M')}]"] if axis == "N" else []
            return choice(options) if options else self.comprehension(axis, self.element)

        def v(along=axis):
            return self.vector(along, depth - 1)

        reduction = choice(["mean", "logsumexp", "max"])
        options = [
            lambda: f"({v()} {choice('+-*')} {choice([v, self.element])()})",
            lambda: f"{choice(['tanh', 'softmax', 'sigmoid'])}({v()})",
            lambda: f"(cumsum({v()}) / {axis})",
            lambda: self.comprehension(axis, lambda: self.scalar(depth - 1)),
            lambda: f"({self.matrix(axis, other)} @ {v(other)} / {other})",
            lambda: f"({v(other)} @ {self.matrix(other, axis)} / {other})",
            lambda: f"{reduction}({self.matrix(axis, other)}, axis=1)",
            lambda: f"{reduction}({self.matrix(other, axis)}, axis=0)",
            lambda: "concat({0}[1:], {0}[:1])".format(v()),
        ]
        options += [lambda: f"{v('G')}[g]", lambda: f"{v('M')}[pick]"] * 2 if axis == "N" else []
        options += [lambda: f"mean({v('N')}, by=g)"] * 2 if axis == "G" else []
        return choice(options)()

    def matrix(self, rows, columns):
        options = [name for name, axes in self.arrays.items() if axes == (rows, columns)]
        options += [f"transpose({name})" for name, axes in self.arrays.items() if axes == (columns, rows)]
        options += [f"({each} * {self.vector(columns, 0)})" for each in options[-1:]]
        return self.random.choice([*options, f"outer({self.vector(rows, 0)}, {self.vector(columns, 0)})"])

    def law(self, depth):
        a, b = (self.scalar(depth) if depth else "0.4" for _ in range(2))
        laws = [f"Normal({a}, 1.3)", f"Normal({a}, 0.5 + sigmoid({b}))", f"Exponential(0.5 + sigmoid({a}))"]
        return self.random.choice([*laws, f"Uniform(tanh({a}), 2 + sigmoid({b}))"])

    # Statements

    def unknown(self, axes=None, depth=1):
        axes = self.axes() if axes is None else axes
        name = self.new("u", axes)
        with self.over(name, axes) as element:
            self.emit(f"{element} ~ {self.law(depth)}")
        self.arrays[name] = axes

    def derived(self):
        axes = self.axes()
        name = self.new("d", axes)
        with self.over(name, axes) as element:
            self.local()
            self.emit(f"{element} = {self.scalar(2)}")
        self.arrays[name] = axes

    def local(self):
        if self.random.random() < 0.4:
            name = self.name("c")
            self.emit(f"{name} = {self.scalar(2)}")
            self.locals = [*self.locals, name] if self.depth else []

    def whole(self):
        name, axis = self.name("v"), self.random.choice("NMG")
        self.emit(f"{name} = {self.vector(axis, 2)}")
        self.arrays[name] = (axis,)

    def branches(self):
        axes = self.axes()
        name, is_drawn = self.new("b", axes), self.random.random() < 0.4
        with self.over(name, axes) as element:
            for head in f"if {self.condition(1)}", "else":
                with self.block(head):
                    self.emit(f"{element} ~ {self.law(1)}" if is_drawn else f"{element} = {self.scalar(2)}")
        self.arrays[name] = axes

    def scan(self):
        """Two series that feed each other, perhaps with a plate inside."""
        choice = self.random.choice
        axes = choice([("N",), ("N",), ("M",), ("N", "M")])
        first, second, t = self.new("s", axes), self.new("s", axes), self.name("t")
        for name in first, second:
            with self.over(name, axes[1:]) as element:
                self.emit(f"{name}[0{element[len(name) :].replace('[', ', ') or ']'} = {self.scalar(1)}")
        with self.block(f"for {t} in range(1, {axes[0]})", {t: axes[0]}), self.over("", axes[1:]) as inner:
            rest = inner.replace("[", ", ") or "]"
            across = f", {self.position('M')}]" if inner else "]"
            past = choice([f"{second}[{t} - 1{across}", f"{second}[{t} // 2{across}", f"mean({second}[:{t}{across})"])
            self.emit(f"{first}[{t}{rest} = tanh({past} + {self.scalar(1)})")
            self.locals += [f"{first}[{t}{rest}", f"tanh({second}[{t} - 1{rest})"]
            value = f"{first}[{t}{rest} * sin({self.scalar(1)})"
            self.emit(f"{second}[{t}{rest} " + choice([f"= {value}", f"~ Normal({value}, 0.8)"]))
        self.arrays |= {first: axes, second: axes}

    def triangle(self):
        axis, i, j = self.random.choice("NM"), self.name("i"), self.name("j")
        ends = self.random.choice([i, f"{i}, {axis}", f"{i} + 1, {axis}", f"max(0, {i} - 2), {i}"])
        with self.block(f"for {i} in range({axis})", {i: axis}):
            self.local()
            with self.block(f"for {j} in range({ends})", {j: axis}):
                self.emit(f"factor sin({self.scalar(2)})")

    def guarded_factor(self):
        with self.over("", self.axes()), self.block(f"if {self.condition(1)}"):
            self.local()
            self.emit(f"factor sin({self.scalar(2)})")

    def observation(self):
        axes = self.random.choice([("N",), ("N",), ("N", "M")])
        name, is_count = self.new("y", axes), self.random.random() < 0.25
        values = self.rng.poisson(2, self.shapes[name]) if is_count else self.rng.normal(size=self.shapes[name])
        if not is_count and self.random.random() < 0.4:
            values.flat[1:] = np.where(self.rng.random(values.size - 1) < 0.3, np.nan, values.flat[1:])
        self.data[name] = values
        self.declarations.append(f"data {name}: {'int' if is_count else 'real'}[{', '.join(axes)}]")
        law = "Poisson(exp(tanh({})))" if is_count else f"Normal({{}}, 0.5 + sigmoid({self.element()}))"
        if len(axes) == 1 and self.random.random() < 0.4:
            self.emit(f"{name} ~ {law.format(self.vector('N', 2))}")
        else:
            with self.over(name, axes) as element:
                last = list(self.arrays)[-1]
                index = f"[{', '.join(map(self.position, self.arrays[last]))}]" if self.arrays[last] else ""
                self.emit(f"{element} ~ {law.format(f'{last}{index} + {self.scalar(2)}')}")
        self.arrays[name] = axes


STATEMENTS = [
    getattr(Program, name)
    for name in ("unknown", "derived", "whole", "branches", "scan", "triangle", "guarded_factor", "observation")
]
