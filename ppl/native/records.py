"""The record of a fault in the workspace: how often it happened, and what it showed the first time."""

from collections.abc import Sequence

from ppl.native.storage import WORKSPACE
from ppl.native.text import LANES, Function, Value, integer, real


def record(code: Function, start: int, shown: Sequence[Value], mask: Value) -> None:
    """Of the first lane that is on. It is a call, since a model has many checks and each copy must be compiled."""
    if any(each.is_vector for each in shown):
        bits = code.let(f"i{LANES}", f"bitcast {mask} to i{LANES}")
        first = code.call(f"i{LANES}", f"llvm.cttz.i{LANES}", bits, Value("i1", "true"))
        shown = [code.lane(each, first) for each in shown]
    if (name := f"record_{len(shown)}") not in code.declarations:
        code.declarations[name] = _definition(name, len(shown))
    code.call("void", name, WORKSPACE, integer(start), *shown)


def _definition(name: str, size: int) -> str:
    """The threads that share a plate pass no workspace, and so record nothing."""
    start, shown = Value("i64", "%start"), [Value("double", f"%shown{number}") for number in range(size)]
    code = Function(
        f"internal void @{name}({', '.join(map(str, [WORKSPACE, start, *shown]))}) cold noinline nounwind", {}
    )
    with code.when(code.binary("icmp ne", WORKSPACE, Value("ptr", "null"))):
        count = code.load("double", counter := code.offset(WORKSPACE, start))
        with code.when(code.binary("fcmp oeq", count, real(0))):
            for position, value in enumerate(shown, 1):
                code.store(value, code.offset(counter, integer(position)))
        code.store(code.binary("fadd", count, real(1)), counter)
    code.do("ret void")
    return code.text()
