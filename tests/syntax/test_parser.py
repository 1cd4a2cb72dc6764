"""Trees, places, messages and limits of the parser."""

import ast
import random
import re

import pytest

from ppl.errors import ModelError, Source
from ppl.syntax import nodes
from ppl.syntax.habits import HABITS
from ppl.syntax.parser import parse
from ppl.syntax.walk import walk
from tests.syntax.golden import FILES, cases, outcome, show

VALID, INVALID = map(cases, FILES)


def tree(text):
    return parse(Source("m.pml", text))


@pytest.mark.parametrize(("text", "expected"), VALID + INVALID, ids=[text[:40] for text, _ in VALID + INVALID])
def test_golden(text, expected):
    assert outcome(text) == expected
    assert (": error: " in expected) == ((text, expected) in INVALID)


def test_every_habit_has_a_golden_case():
    messages = "\n".join(expected for _, expected in INVALID)
    for _, message, hint in HABITS:
        pattern = re.escape(message.format("@@")) + r".*\n.*\n.*" + re.escape(hint.format("@@"))
        assert re.search(pattern.replace("@@", ".+"), messages), message


def test_precedence_is_pythons():
    rng = random.Random(1)
    operators = ["+", "-", "*", "/", "//", "%", "@", "**", "and not", "or", "if p else", "and q <"]
    for _ in range(300):
        text = "x" + "".join(f" {rng.choice(operators)} {rng.choice(['', '', '-', '+'])}x{i}" for i in range(6))
        grouped = python_text(tree(f"y = {text}").body[0].value)
        assert ast.dump(Flatten().visit(ast.parse(grouped))) == ast.dump(ast.parse(text)), text


def python_text(node):
    match node:
        case nodes.Unary():
            return f"({node.operator} {python_text(node.operand)})"
        case nodes.Binary():
            return f"({python_text(node.left)} {node.operator} {python_text(node.right)})"
        case nodes.Conditional():
            return f"({python_text(node.then)} if {python_text(node.condition)} else {python_text(node.otherwise)})"
    return node.name


class Flatten(ast.NodeTransformer):
    """Python holds `a and b and c` as one node."""

    def visit_BoolOp(self, node):
        first = self.generic_visit(node).values[0]
        if isinstance(first, ast.BoolOp) and type(first.op) is type(node.op):
            node.values[:1] = first.values
        return node


def test_places_span_their_text_and_walk_follows_it():
    module = tree("# note\n  y[i] ~ D((a + b) * x[1:], k=p if q else r,\n m=2 < z < 3)")
    assert [node.place.text for node in walk(module)] == [
        *("y[i] ~ D((a + b) * x[1:], k=p if q else r,", "y[i]", "y", "i", "D((a + b) * x[1:], k=p if q else r,", "D"),
        *("(a + b) * x[1:]", "a + b", "a", "b", "x[1:]", "x", "1:", "1", "k=p if q else r", "k", "p if q else r"),
        *("p", "q", "r", "m=2 < z < 3", "m", "2 < z < 3", "2 < z < 3", "2", "z", "2 < z < 3", "3"),
    ]
    assert str(module.body[0].place) == "m.pml:2:3"


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_line_endings_and_byte_order_mark_change_nothing(ending):
    for text, expected in VALID + INVALID:
        assert outcome("\ufeff" + text.replace("\n", ending)) == expected


def test_names_are_normalised():
    assert show(tree("e\u0301 = \u00e9").body[0]) == "Assign(Target(\u00e9, []), \u00e9)"


@pytest.mark.parametrize("text", ["", "\n\n", "# nothing", ";;"])
def test_empty_program(text):
    assert tree(text).body == ()


def test_long_sum_is_not_nesting():
    module = tree("y = " + " + ".join(f"2 * x{i}" for i in range(5000)))
    assert [node.name for node in walk(module) if isinstance(node, nodes.Name)][1:] == [f"x{i}" for i in range(5000)]


@pytest.mark.parametrize(
    "nest",
    [
        lambda n: "y = " + "(" * n + "1" + ")" * n,
        lambda n: "y = " + "f(1, k=" * n + "1" + ")" * n,
        lambda n: "y = " + "-" * n + "1",
        lambda n: "y = " + "2^" * n + "1",
        lambda n: "y = x" + "[0]" * n,
        lambda n: "y = " + "1 if a else " * n + "1",
        lambda n: "if a {" * n + "}" * n,
        lambda n: "if a {} else " * n + "{}",
    ],
)
def test_nesting_limit(nest):
    assert len(tree(nest(200)).body) == 1
    for depth in (201, 5000):
        with pytest.raises(ModelError, match="nesting-too-deep"):
            tree(nest(depth))


def test_size_limit_counts_bytes():
    assert tree("#" * 1_000_000).body == ()
    with pytest.raises(ModelError, match="program-too-large"):
        tree("#" + "β" * 500_000)


def test_mutated_programs_give_a_tree_or_a_placed_error():
    rng = random.Random(2)
    programs = [re.findall(r"\w+|\W", text) for text, _ in VALID + INVALID]
    pieces = [*sorted({piece for program in programs for piece in program}), "\0", "\x1b", "\ud800", "\\", "9" * 5000]
    parsed = 0
    for _ in range(4000):
        program = list(rng.choice(rng.choice([programs, programs[: len(VALID)]])))
        for _ in range(rng.randint(1, 3)):
            start = rng.randint(0, len(program))
            program[start : start + rng.randint(0, 2)] = rng.choices(pieces, k=rng.randint(0, 2))
        text = "".join(program)
        try:
            assert all(node.place.text for node in walk(tree(text))), text
            parsed += 1
        except ModelError as error:
            assert error.place.text, text
            assert not re.search(r"\$END|_NEWLINE|__ANON|\x1b", str(error)), text
    assert parsed > 100
