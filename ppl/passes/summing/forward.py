"""The forward algorithm along a chain of states: in logs, and in rescaled probabilities (Rabiner 1989)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ppl.errors import Place
from ppl.ir.expressions import ONE, ZERO, Expr, Read, select
from ppl.ir.rewriting import substitute
from ppl.ir.statements import For, Let, Scope, When
from ppl.library.functions import absolute, every, exp, is_finite, log, log_sum_exp, peak, total
from ppl.passes.summing.contributions import Tables, symbols

# With no log-weight of a move beyond this, a state whose probability underflows can never come to matter.
MODERATE = 200

OverStates = Callable[[Callable[[Expr], Expr]], Expr]


@dataclass(frozen=True)
class Chain:
    tables: Tables
    outer: Sequence[For]  # over the neighbours' states, and the chains
    time: For
    previous: For
    state: For
    single: Read  # the log-weight of this state now
    pair: Expr  # and of the move to it from the previous one
    place: Place

    def in_logs(self, log_sum: OverStates, *guards: Scope) -> Read:
        """The log-weight of all paths that are in this state now."""
        forward = self.tables.new("forward", [*self.outer, self.time, self.state])
        arriving = log_sum(lambda j: self.at(forward, self.time.symbol - 1, j) + self._from(j))
        self._recur(forward, self.single, self.single + arriving, guards)
        return forward

    def log_total(self) -> Expr:
        """Of all paths. Probabilities take no exp or log in the scan, so logs are only for when they are unsafe."""
        now, steps, count = self.time.symbol, self.time.stop, self.state.stop
        top = self._filled("top", [self.time], peak(count, partial(self.at, self.single, now)))
        is_moderate = every(
            count, lambda k: every(count, lambda j: absolute(self.at(self._from(j), now, k)) < MODERATE)
        )
        is_possible = every(steps, lambda t: is_finite(self.at(top, t)))
        is_safe = self._filled("safe", [], is_possible & every(steps - 1, lambda t: self.at(is_moderate, t + 1)))
        forward = self.in_logs(partial(log_sum_exp, count), When(~is_safe))
        in_logs = log_sum_exp(count, partial(self.at, forward, steps - 1))
        return select(is_safe, self._rescaled(top, When(is_safe)), in_logs)

    def at(self, value: Expr, step: Expr, state: Expr = ZERO) -> Expr:
        return substitute(value, {self.time.symbol: step, self.state.symbol: state})

    def _rescaled(self, top: Read, guard: When) -> Expr:
        """The scales cancel, so they need no derivative, and a peak has none."""
        now, steps, count = self.time.symbol, self.time.stop, self.state.stop
        single = self._filled("likelihood", [self.state, self.time], exp(self.single - top), guard)
        forward = self.tables.new("forward", [*self.outer, self.time, self.state])
        scale = self._filled("scale", [self.time], 1 / peak(count, lambda k: self.at(forward, now, k)), guard)
        arriving = total(count, lambda j: self.at(forward, now - 1, j) * exp(self._from(j)))
        self._recur(forward, single, single * self.at(scale, now - 1) * arriving, [guard])
        at_the_end = total(count, lambda k: self.at(forward * scale, steps - 1, k))
        return total(steps, lambda t: self.at(top - log(scale), t)) + log(at_the_end)

    def _from(self, previous: Expr) -> Expr:
        return substitute(self.pair, {self.previous.symbol: previous})

    def _recur(self, forward: Read, first: Expr, later: Expr, guards: Sequence[Scope]) -> None:
        scopes, start = [*self.outer, *guards], Read(forward.array, (*symbols(self.outer), ZERO, self.state.symbol))
        self.tables.emit([*scopes, self.state], Let(start, self.at(first, ZERO, self.state.symbol)), self.place)
        self.tables.emit([*scopes, replace(self.time, start=ONE), self.state], Let(forward, later), self.place)

    def _filled(self, stem: str, loops: Sequence[For], value: Expr, *guards: Scope) -> Read:
        element = self.tables.new(stem, [*self.outer, *loops])
        self.tables.emit([*self.outer, *guards, *loops], Let(element, value), self.place)
        return element
