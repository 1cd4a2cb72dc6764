"""Rebuilding statements, with each of their expressions changed."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from ppl.ir.expressions import Expr
from ppl.ir.statements import (
    Action,
    Bind,
    Block,
    Call,
    Check,
    Equation,
    Factor,
    For,
    Noise,
    Scope,
    Statement,
    When,
    While,
)


def map_scope(scope: Scope, change: Callable[[Expr], Expr]) -> Scope:
    match scope:
        case For(symbol, start, stop):
            return For(symbol, change(start), change(stop))
        case When(condition) | While(condition):
            return type(scope)(change(condition))
        case Bind(symbol, value):
            return Bind(symbol, change(value))
        case Noise(_, _, arguments) | Call(_, _, arguments):
            return replace(scope, arguments=tuple(map(change, arguments)))


def map_action(action: Action, change: Callable[[Expr], Expr]) -> Action:
    if isinstance(action, Check | Factor):
        return replace(action, value=change(action.value))
    value: Any = change(action.value)
    return type(action)(action.target.with_children(*map(change, action.target.index)), value)


def map_equations(equations: Iterable[Equation], change: Callable[[Expr, tuple[Scope, ...]], Expr]) -> list[Equation]:
    """Change every expression, given the scopes round it. Scopes that were shared stay shared."""
    changed: dict[tuple[Scope, ...], tuple[Scope, ...]] = {(): ()}

    def scopes_of(old: tuple[Scope, ...]) -> tuple[Scope, ...]:
        if old not in changed:
            outer = scopes_of(old[:-1])
            changed[old] = (*outer, map_scope(old[-1], lambda expression: change(expression, outer)))
        return changed[old]

    def mapped(equation: Equation) -> Equation:
        scopes = scopes_of(equation.scopes)
        return Equation(scopes, map_action(equation.action, lambda each: change(each, scopes)), equation.place)

    return list(map(mapped, equations))


def map_body(body: Iterable[Statement], change: Callable[[Expr], Expr]) -> tuple[Statement, ...]:
    return tuple(
        Block(map_scope(each.scope, change), map_body(each.body, change))
        if isinstance(each, Block)
        else map_action(each, change)
        for each in body
    )
