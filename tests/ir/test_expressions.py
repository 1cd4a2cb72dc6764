"""Interning, simplification, substitution, and what makes a loop a plate."""

import math

import numpy as np
import pytest

from ppl.evaluate.machine import at_points
from ppl.ir.expressions import ONE, ZERO, Const, Read, Reduce, as_expr, fresh
from ppl.ir.plates import is_plate
from ppl.ir.printer import show
from ppl.ir.rewriting import collected, depth, linear_terms, subexpressions, substitute
from ppl.ir.statements import Add, Block, For, Let

i, j, k = map(fresh, "ijk")


def a(*index):
    return Read("a", tuple(map(as_expr, index)))


def test_equal_expressions_are_one_object():
    assert a(i + 1) * 2 is a(i + 1) * 2
    assert Const(math.nan) is Const(float("nan"))
    assert Const(-0.0) is not ZERO
    assert fresh("i") is not i


def test_an_expression_has_no_truth_value():
    with pytest.raises(TypeError):
        bool(i < 1)


def test_simplifying_keeps_nan():
    assert (1 * i + 0) / 1 is i
    for expression in 0 * i, i - i, i / i:
        assert np.isnan(at_points(expression, {i: np.array([np.inf])})[0])


def test_substitution_is_simultaneous_and_spares_bound_symbols():
    assert substitute(i - j, {i: j, j: i}) is j - i
    total = Reduce("sum", k, ZERO, i, a(k, i))
    assert total.symbols == {i}
    assert substitute(total + k, {k: ONE, i: j}) is Reduce("sum", k, ZERO, j, a(k, j)) + 1


def test_like_terms_are_collected():
    assert linear_terms(2 * (i - 3) - (j - i) + i * j + j) == ({i: 3, i * j: 1}, -6)
    assert collected(i - (i - 3)) is Const(3.0)


def test_a_deep_and_shared_expression_is_walked_once():
    node = i
    for _ in range(3000):
        node = node * node
    assert len(list(subexpressions(node))) == depth(node) == 3001


@pytest.mark.parametrize("text", ["i - (j - k)", "i - j - k", "(i + j) * k", "i / (j * k)", "-(i + j)", "-i * j"])
def test_printing_keeps_the_brackets_that_matter(text):
    assert show(eval(text)) == text


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        (Let(a(i), ONE), True),
        (Let(a(2 * i + 1, j), a(2 * i + 1, 0)), True),
        (Add(a(), i), True),
        (Add(a(Read("g", (i,))), i), True),
        (Let(a(i), a(i - 1)), False),
        (Let(a(), i), False),
        (Let(a(Read("g", (i,))), i), False),
        (Let(a(i, j), a(j, i)), False),
        (Add(a(i), a(0)), False),
        (Block(For(j, ZERO, as_expr(3)), (Let(a(i + j), i),)), False),
    ],
)
def test_plates(statement, expected):
    assert is_plate(Block(For(i, ZERO, as_expr(9)), (statement,))) == expected
