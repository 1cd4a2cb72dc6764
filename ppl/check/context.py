"""What is in scope at one point of a program."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ppl.check.builder import Array, Builder
from ppl.check.functions.catalogue import BUILTINS
from ppl.check.tensors import Tensor
from ppl.data.dataset import Dimension
from ppl.errors import Error, ModelError, Place, did_you_mean
from ppl.ir.expressions import Expr, Fault, Require, select
from ppl.ir.model import Equations
from ppl.ir.statements import Routine, Scope
from ppl.syntax import nodes
from ppl.syntax.walk import walk

Binding = Tensor | Array | Dimension
MOST_STEPS = 1_000_000


@dataclass(frozen=True)
class Definition:
    binding: Binding
    place: Place


@dataclass(frozen=True)
class Host:
    """What the checker needs from the stages above it."""

    functions: Mapping[str, Callable[..., Any]]  # one for each `extern fn`
    routine_of: Callable[[Equations, tuple[str, ...], tuple[str, ...]], Routine]  # given its inputs and outputs


@dataclass(frozen=True)
class Context:
    builder: Builder
    host: Host
    functions: Mapping[str, nodes.Function]
    externs: Mapping[str, nodes.Extern]
    sizes: Mapping[str, int]  # of the functions, in nodes
    # Calls lead back to statements, which come later in the order of imports.
    run_body: Callable[[Sequence[nodes.Statement], Context], Tensor | None]
    defined_here: Mapping[str, Place]  # every name that this program or function defines anywhere
    outer_names: frozenset[str]  # the program's own, which a local must not take in the results
    names: ChainMap[str, Definition] = field(default_factory=ChainMap)  # the innermost block first
    home: tuple[Scope, ...] = ()  # the scopes round the program or function, where indexed names live
    calls: tuple[nodes.Function, ...] = ()
    owner: str = ""  # what the simulator being run is drawn into, which names its arrays
    shared: Mapping[str, Branches] = field(default_factory=dict)
    is_local: bool = False  # inside a loop, a branch or a `fn`, where a derived name is no part of the results

    @property
    def in_simulator(self) -> bool:
        return bool(self.calls) and self.calls[-1].is_simulator

    def nested(self) -> Context:
        return replace(self, names=self.names.new_child(), is_local=True)

    def find(self, name: str) -> Binding | None:
        return self.names[name].binding if name in self.names else None

    def define(self, name: nodes.Name, binding: Binding, outermost: bool = False) -> None:
        self.refuse_second_definition(name)
        self.names.maps[-1 if outermost else 0][name.name] = Definition(binding, name.place)

    def refuse_second_definition(self, name: nodes.Name) -> None:
        if name.name in self.names:
            cure = "declare it with `var` to change it" if self.in_simulator else "give each value its own name"
            if not self.in_simulator and name.name not in self.names.maps[0]:
                cure += "; for a running total, write `sum(...)` or `cumsum(...)`"
            if name.name in self.builder.known.constants.keys() | self.builder.observed.keys() and not self.calls:
                cure += f"; data are observed with `~`, as in `{name.name} ~ Normal(...)`"
            message = f"`{name.name}` is already defined, on line {self.names[name.name].place.line}"
            raise ModelError("defined-twice", message, name.place, cure)

    def unknown(self, name: nodes.Name) -> Error:
        elsewhere = self.defined_here.get(name.name)
        if name.name in (*self.functions, *self.externs) or (name.name in BUILTINS and not elsewhere):
            hint: str | None = f"it is a function: call it, as in `{name.name}(...)`"
        elif elsewhere and elsewhere.line >= name.place.line:
            hint = f"it is defined on line {elsewhere.line}, and a name must be defined before it is used"
        elif elsewhere:
            cure = "give it an index in a loop, or define it in every branch of an `if`"
            hint = f"the one on line {elsewhere.line} is local to its block: {cure}"
        elif nearest := did_you_mean(name.name, self.names):
            hint = nearest
        elif self.calls:
            hint = f"`{self.calls[-1].name.name}` sees only its arguments: pass `{name.name}` in"
        else:
            hint = f"if it is data, declare it, as in `data {name.name}: real[N]`"
        return ModelError("unknown-name", f"unknown name `{name.name}`", name.place, hint)


@dataclass
class Branches:
    """A name that both branches of an `if` define, and so share."""

    home: tuple[Scope, ...]
    is_local: bool
    array: Array | None = None


def definitions_in(body: Sequence[nodes.Statement]) -> dict[str, Place]:
    """Where each name is first defined, in any block of the body but not in its functions."""
    found = [node for each in body if not isinstance(each, nodes.Function) for node in walk(each)]
    named = nodes.Target | nodes.Var | nodes.Data | nodes.DerivedData | nodes.Dim
    return {node.name.name: node.place for node in reversed(found) if isinstance(node, named)}


def within_step_limit(loop: str, condition: Expr, steps: Expr, place: Place) -> Expr:
    hint = "check that it can end, for every value that the priors allow"
    limit = Fault("step-limit", lambda: f"this `{loop}` passed the limit of {MOST_STEPS:,} steps", place, hint, True)
    return select(condition, Require(limit, steps < MOST_STEPS, condition, ()), 0)
